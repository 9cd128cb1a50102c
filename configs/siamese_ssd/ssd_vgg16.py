# The paper's baseline: single frames, no correlation loss and no warm-up.
_base_ = "siamese-ssd_vgg16.py"

model = dict(loss_correlation=None)
train_pipeline = [dict(type="KeyFrameSampler", key_frames_per_video=30), *_base_.train_pipeline[1:]]
train_dataloader = dict(batch_size=32, dataset=dict(pipeline=train_pipeline))
train_cfg = dict(max_iters=400_000)
param_scheduler = [dict(type="MultiStepLR", by_epoch=False, milestones=[200_000, 300_000])]
auto_scale_lr = dict(base_batch_size=32)

# The paper's model on a short schedule: 800 frames, AdamW, and flips as the only augmentation.
_base_ = "../configs/siamese_ssd/siamese-ssd_vgg16.py"

train_pipeline = [
    dict(type="PairFrameSampler"),
    dict(type="LoadClip"),
    dict(type="ClipResize", scale=(300, 300)),
    dict(type="ClipFlip"),
    dict(type="PackClip"),
]
train_dataloader = dict(batch_size=1, num_workers=0, dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(num_workers=0)
test_dataloader = val_dataloader
val_evaluator = dict(protocol="coco")
test_evaluator = val_evaluator

train_cfg = dict(max_iters=400)
optim_wrapper = dict(optimizer=dict(_delete_=True, type="AdamW", lr=1e-4))
param_scheduler = [dict(type="MultiStepLR", by_epoch=False, milestones=[340])]

# The paper's recipe. It is also the Anchor-6 column of Table 5 and the Feature-6 one of Table 6.
_base_ = [
    "../_base_/models/siamese-ssd_vgg16.py",
    "../_base_/datasets/imagenet_vid.py",
    "../_base_/runtime.py",
]

train_pipeline = [
    dict(type="PairFrameSampler", gap=1, key_frames_per_video=30),
    dict(type="LoadClip"),
    dict(type="ClipIoUCrop"),
    dict(type="ClipResize", scale=(300, 300)),
    dict(type="ClipFlip"),
    dict(type="PackClip"),
]
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="Resize", scale=(300, 300), keep_ratio=False),
    dict(type="LoadAnnotations"),
    dict(type="PackDetInputs"),
]
train_dataloader = dict(batch_size=16, dataset=dict(pipeline=train_pipeline))  # 32 frames
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = val_dataloader

train_cfg = dict(type="ResumableTrainLoop", max_iters=410_000, val_interval=50_000)
optim_wrapper = dict(
    type="OptimWrapper", optimizer=dict(type="SGD", lr=1e-3, momentum=0.9, weight_decay=5e-4)
)
param_scheduler = [
    dict(type="ConstantLR", by_epoch=False, factor=0.1, end=10_001),
    dict(type="MultiStepLR", by_epoch=False, milestones=[210_000, 310_000], gamma=0.1),
]
auto_scale_lr = dict(enable=False, base_batch_size=16)
env_cfg = dict(cudnn_benchmark=True)

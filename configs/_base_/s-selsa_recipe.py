# The second paper's network without FPN, and its schedule: 4 GPUs with one clip each.
_base_ = [
    "models/selsa_r50-dc5.py",
    "datasets/imagenet_vid-det_clips.py",
    "runtime.py",
]

# Section 5.3: proposals from conv4 with 3 scales and 3 ratios, and RoIs from conv5.
model = dict(
    backbone=dict(
        depth=101,
        out_indices=(2, 3),
        norm_cfg=dict(type="BN", requires_grad=False),
        init_cfg=dict(checkpoint="hf://timm/resnet101.tv_in1k"),
    ),
    neck=dict(in_channels=[1024, 2048], out_channels=256, kernel_size=1),
    rpn_levels=[0],
    roi_levels=[1],
    rpn_head=dict(in_channels=256, anchor_generator=dict(scales=[8, 16, 32])),
    roi_head=dict(bbox_roi_extractor=dict(out_channels=256), bbox_head=dict(in_channels=256)),
)

# The paper's 2.5e-4 is for gradients summed over 4 GPUs. PyTorch averages them.
train_cfg = dict(type="ResumableTrainLoop", max_iters=220_000, val_interval=220_000)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="SGD", lr=1e-3, momentum=0.9, weight_decay=1e-4),
    clip_grad=dict(max_norm=35),
)
param_scheduler = [dict(type="MultiStepLR", by_epoch=False, milestones=[110_000, 165_000])]
auto_scale_lr = dict(enable=False, base_batch_size=4)

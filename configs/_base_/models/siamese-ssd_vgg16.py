channels = (512, 1024, 512, 256, 256, 256)
# Table 2: the scales 0.1, then 0.2 to 0.95 in equal steps, of a 300-pixel input.
anchors = dict(
    strides=[8, 16, 32, 64, 100, 300],
    min_sizes=[30, 60, 116.25, 172.5, 228.75, 285],
    max_sizes=[60, 116.25, 172.5, 228.75, 285, 341.25],
    ratios=[[2, 3]] * 6,
)
model = dict(
    type="SiameseSSD",
    data_preprocessor=dict(
        type="ClipDataPreprocessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
        non_blocking=True,
    ),
    backbone=dict(
        type="SSDVGG16", init_cfg=dict(type="Pretrained", checkpoint="hf://timm/vgg16.tv_in1k")
    ),
    neck=dict(
        type="SiameseSSDNeck",
        in_channels=channels[:2],
        out_channels=channels,
        level_strides=(2, 2, 1, 1),
        level_paddings=(1, 1, 0, 0),
    ),
    bbox_head=dict(
        type="BatchedSSDHead",
        num_classes=30,
        in_channels=channels,
        anchor_generator=dict(type="SSDAnchorGenerator", scale_major=False, **anchors),
        bbox_coder=dict(type="DeltaXYWHBBoxCoder", target_stds=[0.1, 0.1, 0.2, 0.2]),
    ),
    loss_correlation=dict(type="CorrelationLoss"),
    test_cfg=dict(
        score_thr=0.01,
        nms_pre=1000,
        min_bbox_size=0,
        nms=dict(type="soft_nms", method="linear", iou_threshold=0.3, min_score=0.001),
        max_per_img=200,
    ),
)

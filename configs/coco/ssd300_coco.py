# mmdet's SSD300 for COCO. Training from its weights adds the correlation loss.
_base_ = "../siamese_ssd/siamese-ssd_vgg16.py"

model = dict(
    data_preprocessor=dict(std=[1, 1, 1]),
    backbone=dict(init_cfg=dict(checkpoint="open-mmlab://vgg16_caffe")),
    bbox_head=dict(
        num_classes=80,
        anchor_generator=dict(
            min_sizes=[21, 45, 99, 153, 207, 261],
            max_sizes=[45, 99, 153, 207, 261, 315],
            ratios=[[2], [2, 3], [2, 3], [2, 3], [2], [2]],
        ),
    ),
    test_cfg=dict(score_thr=0.02, nms=dict(_delete_=True, type="nms", iou_threshold=0.45)),
)

# A short schedule for fine-tuning on the folder that --data names.
train_cfg = dict(max_iters=10_000, val_interval=2000)
param_scheduler = [
    dict(type="LinearLR", by_epoch=False, start_factor=0.01, end=500),
    dict(type="MultiStepLR", by_epoch=False, milestones=[8000]),
]
val_dataloader = dict(dataset=dict(type="CocoStillsDataset"))
test_dataloader = val_dataloader

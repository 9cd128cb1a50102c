# The second paper's recipe with a standard FPN: proposals on all levels, RoIs assigned by size.
_base_ = "s-selsa_recipe.py"

model = dict(
    data_preprocessor=dict(pad_size_divisor=32),
    backbone=dict(strides=(1, 2, 2, 2), dilations=(1, 1, 1, 1), out_indices=(0, 1, 2, 3)),
    neck=dict(
        _delete_=True, type="FPN", in_channels=[256, 512, 1024, 2048], out_channels=256, num_outs=5
    ),
    rpn_levels=None,
    roi_levels=None,
    rpn_head=dict(feat_channels=256, anchor_generator=dict(scales=[8], strides=[4, 8, 16, 32, 64])),
    # From here on as mmdet's Faster R-CNN, so that its checkpoints give the same boxes.
    roi_head=dict(
        bbox_roi_extractor=dict(featmap_strides=[4, 8, 16, 32], roi_layer=dict(sampling_ratio=0)),
        bbox_head=dict(bbox_coder=dict(target_stds=[0.1, 0.1, 0.2, 0.2])),
    ),
    train_cfg=dict(rpn_proposal=dict(nms_pre=2000)),
    test_cfg=dict(rpn=dict(nms_pre=1000)),
)

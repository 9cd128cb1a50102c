# selsa_r50-dc5, narrowed to fit selsa_tiny.pth: random weights in MMTracking's own format.
# expected.json holds the 20 best detections that MMTracking 1.0.0rc1 gives on each of frames/.
_base_ = "../../../configs/selsa/selsa_r50-dc5.py"

model = dict(
    backbone=dict(base_channels=4, stem_channels=4, init_cfg=None),
    neck=dict(in_channels=[128], out_channels=16),
    rpn_head=dict(in_channels=16, feat_channels=16),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=16), bbox_head=dict(in_channels=16, fc_out_channels=64)
    ),
)

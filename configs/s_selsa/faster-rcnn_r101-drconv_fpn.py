# Table 2: ResNet101 + DRConv + FPN.
_base_ = "faster-rcnn_r101_fpn.py"

model = dict(
    backbone=dict(dcn=dict(type="DRConv", num_regions=4), stage_with_dcn=(False, True, True, True))
)

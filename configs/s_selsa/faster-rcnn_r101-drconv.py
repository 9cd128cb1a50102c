# Table 2: ResNet101 + DRConv.
_base_ = "faster-rcnn_r101.py"

model = dict(
    backbone=dict(dcn=dict(type="DRConv", num_regions=4), stage_with_dcn=(False, True, True, True))
)

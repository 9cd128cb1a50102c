# Table 2: ResNet101 + DRConv + FPN + SELSA.
_base_ = "../_base_/s-selsa_recipe_fpn.py"

model = dict(
    backbone=dict(dcn=dict(type="DRConv", num_regions=4), stage_with_dcn=(False, True, True, True))
)

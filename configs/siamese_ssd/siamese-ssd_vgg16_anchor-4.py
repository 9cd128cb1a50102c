# Table 5, Anchor-4: 7,760 anchors.
_base_ = "siamese-ssd_vgg16.py"

model = dict(bbox_head=dict(anchor_generator=dict(ratios=[[2]] * 6)))

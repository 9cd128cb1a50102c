# Table 5, Anchor-4 and 6: 8,732 anchors.
_base_ = "siamese-ssd_vgg16.py"

model = dict(bbox_head=dict(anchor_generator=dict(ratios=[[2], [2, 3], [2, 3], [2, 3], [2], [2]])))

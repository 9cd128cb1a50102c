# Table 6, Feature-4: 11,580 anchors.
_base_ = "siamese-ssd_vgg16.py"

channels = _base_.channels[:4]
anchors = {key: values[:4] for key, values in _base_.anchors.items()}
model = dict(
    neck=dict(out_channels=channels, level_strides=(2, 2), level_paddings=(1, 1)),
    bbox_head=dict(in_channels=channels, anchor_generator=anchors),
)

# Table 6, Feature-5: 11,634 anchors.
_base_ = "siamese-ssd_vgg16.py"

channels = _base_.channels[:5]
anchors = {key: values[:5] for key, values in _base_.anchors.items()}
model = dict(
    neck=dict(out_channels=channels, level_strides=(2, 2, 1), level_paddings=(1, 1, 0)),
    bbox_head=dict(in_channels=channels, anchor_generator=anchors),
)

# Table 6, Feature-3: 11,430 anchors.
_base_ = "siamese-ssd_vgg16.py"

channels = _base_.channels[:3]
anchors = {key: values[:3] for key, values in _base_.anchors.items()}
model = dict(
    neck=dict(out_channels=channels, level_strides=(2,), level_paddings=(1,)),
    bbox_head=dict(in_channels=channels, anchor_generator=anchors),
)

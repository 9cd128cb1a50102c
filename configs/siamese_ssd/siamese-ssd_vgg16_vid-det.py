# With ImageNet DET's still images mixed in, which the paper does not do.
_base_ = "siamese-ssd_vgg16.py"

videos = _base_.train_dataloader.dataset
stills = dict(videos, ann_file="stills.json")
train_dataloader = dict(
    dataset=dict(_delete_=True, type="ConcatDataset", datasets=[videos, stills])
)

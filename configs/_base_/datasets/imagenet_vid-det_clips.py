# ImageNet VID and DET for SELSA: a key frame and its references, at a short side of 600 pixels.
_base_ = "imagenet_vid.py"

train_pipeline = [
    dict(type="ReferenceFrameSampler", method="random", num_references=2),
    dict(type="LoadClip"),
    dict(type="ClipResize", scale=(1000, 600), keep_ratio=True),
    dict(type="ClipFlip"),
    dict(type="PackClip"),
]
test_pipeline = [
    dict(type="ReferenceFrameSampler", method="spread", num_references=21),
    dict(type="LoadClip"),
    dict(type="ClipResize", scale=(1000, 600), keep_ratio=True),
    dict(type="PackClip", source_boxes=True),
]
videos = dict(_base_.train_dataloader.dataset, pipeline=train_pipeline)
stills = dict(videos, ann_file="stills.json")
train_dataloader = dict(
    batch_size=1, dataset=dict(_delete_=True, type="ConcatDataset", datasets=[videos, stills])
)
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = val_dataloader

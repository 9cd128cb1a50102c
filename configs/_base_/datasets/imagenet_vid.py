# The folder that `mmvid convert ilsvrc ... --out data/imagenet_vid` writes. --data names another.
# The pipelines depend on the detector, and are set with it.
data_root = "data/imagenet_vid/"

train_dataloader = dict(
    num_workers=4,
    sampler=dict(type="InfiniteSampler", shuffle=True),
    dataset=dict(
        type="ImageNetVIDDataset",
        data_root=data_root,
        ann_file="train.json",
        filter_cfg=dict(filter_empty_gt=True),
    ),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=2,
    sampler=dict(type="WholeVideoSampler"),
    dataset=dict(
        type="ImageNetVIDDataset", data_root=data_root, ann_file="val.json", test_mode=True
    ),
)
test_dataloader = val_dataloader
val_evaluator = dict(type="VIDMetric", ann_file=data_root + "val.json")
test_evaluator = val_evaluator

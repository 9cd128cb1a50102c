# Table 7: a model trained on ImageNet VID, scored on `mmvid convert yto ... --out data/yto`.
_base_ = "siamese-ssd_vgg16.py"

test_dataloader = dict(dataset=dict(data_root="data/yto/"))
# The other 20 classes are dropped after the softmax.
test_evaluator = dict(
    ann_file="data/yto/val.json",
    corloc=True,
    classwise=True,
    class_map=dict(
        airplane="aeroplane",
        watercraft="boat",
        domestic_cat="cat",
        cattle="cow",
        motorcycle="motorbike",
    ),
)

_base_ = ["selsa_r50-dc5.py", "../_base_/models/resnext101.py"]

model = dict(backbone=_base_.resnext101)

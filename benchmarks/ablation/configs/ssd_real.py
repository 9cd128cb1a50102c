_base_ = "../../../configs/siamese_ssd/siamese-ssd_small.py"

train_cfg = dict(max_iters=350)
optim_wrapper = dict(type="AmpOptimWrapper")

# The demo's head on three stages of ImageNet's ResNet-18. A backbone trained on the shapes alone
# discards their colour, which is all that tells one track from another.
_base_ = "../../../configs/s_selsa/s-selsa_demo.py"

model = dict(
    backbone=dict(
        base_channels=64,
        frozen_stages=1,
        norm_cfg=dict(requires_grad=False),
        norm_eval=True,
        init_cfg=dict(_delete_=True, type="Pretrained", checkpoint="hf://timm/resnet18.tv_in1k"),
    ),
    neck=dict(in_channels=[128, 256], out_channels=64),
    rpn_head=dict(in_channels=64, feat_channels=64),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=64),
        bbox_head=dict(in_channels=64, fc_out_channels=256),
    ),
)
train_dataloader = dict(batch_size=3)
train_cfg = dict(max_iters=1500)
optim_wrapper = dict(type="AmpOptimWrapper", optimizer=dict(lr=5e-4))
auto_scale_lr = dict(base_batch_size=3)
default_hooks = dict(checkpoint=dict(interval=500))

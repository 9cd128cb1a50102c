from typing import Any

from mmcv.cnn import build_conv_layer
from mmdet.models import ResNet
from mmdet.models.backbones.resnet import BasicBlock
from mmdet.registry import MODELS
from torch import nn


@MODELS.register_module()
class DynamicResNet(ResNet):
    """mmdet's ``ResNet``, whose ``dcn`` works at depths 18 and 34 too.

    As in the deeper ones, it replaces each block's ``conv2``, so the weights keep their names.
    """

    def make_res_layer(self, *, dcn: dict | None, **kwargs: Any) -> nn.Module:
        if dcn is None or kwargs["block"] is not BasicBlock:
            return super().make_res_layer(dcn=dcn, **kwargs)
        blocks, channels = super().make_res_layer(**kwargs), kwargs["planes"]
        for block in blocks:
            block.conv2 = build_conv_layer(dcn, channels, channels, 3, padding=1, bias=False)
        return blocks

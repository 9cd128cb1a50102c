"""FlowNetS, from "FlowNet: Learning Optical Flow with Convolutional Networks" (2015).

The layers have the names under which MMTracking publishes their weights.
"""

from collections import OrderedDict

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor, nn

from .utils import refuse_foreign_weights

# Each stage halves the size. Its width in base channels, and the kernel sizes of its layers.
_STAGES = ((1, (7,)), (2, (5,)), (4, (5, 3)), (8, (3, 3)), (8, (3, 3)), (16, (3, 3)))
_REFINED_STAGES = (5, 4, 3, 2)  # counted from 1, in the order that the decoder visits them
_MEAN_RGB = (0.411, 0.432, 0.450)  # the published weights were trained with this mean


def _layer(conv: nn.Module, activate: bool) -> nn.Module:
    activation = dict(activate=nn.LeakyReLU(0.1, inplace=True)) if activate else {}
    return nn.Sequential(OrderedDict(conv=conv, **activation))


def _flow_layer(channels: int) -> nn.Module:
    return _layer(nn.Conv2d(channels, 2, 3, padding=1, bias=False), activate=False)


def _doubling_layer(inputs: int, outputs: int, activate: bool) -> nn.Module:
    return _layer(nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False), activate)


@MODELS.register_module()
class FlowNetSimple(BaseModule):
    """The optical flow between two frames, at a quarter of their size after scaling.

    Args:
        img_scale_factor: frames are scaled by this first.
        flow_scale_factor: multiplies the last layer's output, to give the flow in its own cells.
        base_channels: the first layer's width. The others are multiples of it.
    """

    def __init__(
        self,
        *,
        img_scale_factor: float = 0.5,
        flow_scale_factor: float = 5.0,
        base_channels: int = 64,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.img_scale_factor, self.flow_scale_factor = img_scale_factor, flow_scale_factor
        channels, widths = 6, {}
        for stage, (multiple, kernels) in enumerate(_STAGES, 1):
            widths[stage], layers = multiple * base_channels, []
            for stride, kernel in zip((2, 1), kernels, strict=False):
                conv = nn.Conv2d(channels, widths[stage], kernel, stride, kernel // 2)
                layers.append(_layer(conv, activate=True))
                channels = widths[stage]
            self.add_module(f"conv{stage}", nn.Sequential(*layers))
        for stage in _REFINED_STAGES:
            width = base_channels * 2 ** (stage - 2)
            self.add_module(f"predict_flow{stage + 1}", _flow_layer(channels))
            self.add_module(f"upsample_flow{stage}", _doubling_layer(2, 2, activate=False))
            self.add_module(f"deconv{stage}", _doubling_layer(channels, width, activate=True))
            channels = widths[stage] + width + 2
        self.predict_flow = _flow_layer(channels)
        refuse_foreign_weights(self)

    def prepare(self, rgb: Tensor, size: tuple[int, int]) -> Tensor:
        """A padded (1, 3, H, W) frame of values 0 to 255, as ``forward`` takes it.

        ``size`` is the frame's height and width without the padding.
        """
        image = rgb / 255 - rgb.new_tensor(_MEAN_RGB).view(3, 1, 1)
        image[:, :, size[0] :] = image[:, :, :, size[1] :] = 0
        return F.interpolate(image, scale_factor=self.img_scale_factor, mode="bilinear")

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        """Two prepared (B, 3, H, W) frames -> (B, 2, H / 4, W / 4) offsets from first to second."""
        x, outputs = torch.cat([first, second], 1).contiguous(memory_format=torch.channels_last), {}
        for stage in range(1, len(_STAGES) + 1):
            x = outputs[stage] = self.get_submodule(f"conv{stage}")(x)
        for stage in _REFINED_STAGES:
            flow = self.get_submodule(f"predict_flow{stage + 1}")(x)
            doubled = (
                self.get_submodule(f"deconv{stage}")(x),
                self.get_submodule(f"upsample_flow{stage}")(flow),
            )
            height, width = outputs[stage].shape[2:]  # upsampling makes an odd size one too large
            x = torch.cat([outputs[stage], *(d[:, :, :height, :width] for d in doubled)], 1)
        return self.predict_flow(x).float() * self.flow_scale_factor

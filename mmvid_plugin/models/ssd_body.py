"""The backbone and the neck of SSD."""

from typing import Any

import torch
import torch.nn.functional as F
from mmdet.models import SSDVGG, SSDNeck
from mmdet.registry import MODELS
from torch import Tensor, nn

# Where timm and torchvision keep VGG-16's fc6, fc7 and classifier.
_CLASSIFIER_LAYERS = [
    ("pre_logits.fc1", "pre_logits.fc2", "head.fc"),
    ("classifier.0", "classifier.3", "classifier.6"),
]


@MODELS.register_module()
class SSDVGG16(SSDVGG):
    """mmdet's SSD backbone, which also loads a VGG-16 classifier's weights.

    As in the SSD paper, fc6 and fc7 become convolutions by keeping every fourth unit, and every
    third tap of fc6's 7x7 window.
    """

    def __init__(self, *, init_cfg: dict | None = None) -> None:
        super().__init__(depth=16, init_cfg=init_cfg)

    def _load_from_state_dict(self, weights: dict[str, Tensor], prefix: str, *args: Any) -> None:
        for fc6, fc7, classifier in _CLASSIFIER_LAYERS:
            if f"{prefix}{fc6}.weight" not in weights:
                continue
            (w6, b6), (w7, b7), _ = (
                [weights.pop(f"{prefix}{layer}.{part}") for part in ("weight", "bias")]
                for layer in (fc6, fc7, classifier)
            )
            weights[f"{prefix}features.31.weight"] = w6.reshape(4096, 512, 7, 7)[::4, :, ::3, ::3]
            weights[f"{prefix}features.31.bias"] = b6[::4]
            weights[f"{prefix}features.33.weight"] = w7.reshape(4096, 4096, 1, 1)[::4, ::4]
            weights[f"{prefix}features.33.bias"] = b7[::4]
        super()._load_from_state_dict(weights, prefix, *args)


class L2Norm(nn.Module):
    """Scales each cell's feature vector to a learned length per channel."""

    def __init__(self, channels: int, scale: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.full((channels,), float(scale)))

    def forward(self, x: Tensor) -> Tensor:
        return (F.normalize(x.float(), dim=1, eps=1e-6) * self.weight[:, None, None]).to(x.dtype)


@MODELS.register_module()
class SiameseSSDNeck(SSDNeck):
    """``SSDNeck`` with an L2Norm whose gradient is finite where a feature vector is all zero."""

    l2_norm: nn.Module

    def __init__(self, *, l2_norm_scale: float | None = 20.0, **kwargs: Any) -> None:
        super().__init__(l2_norm_scale=None, **kwargs)
        if l2_norm_scale:
            self.l2_norm = L2Norm(kwargs["in_channels"][0], l2_norm_scale)

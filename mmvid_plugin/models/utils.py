"""Small helpers that the detectors share."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from mmengine.model import is_model_wrapper
from mmengine.structures import InstanceData
from torch import Tensor, nn

from ..utils.errors import UserError


def padded(instances: Sequence[InstanceData], field: str, fill: int) -> Tensor:
    """One field of B frames' objects as (B, G, ...). G is at least 1, even with no object."""
    values = [frame[field] for frame in instances]
    filler = values[0].new_full((1, *values[0].shape[1:]), fill)
    return nn.utils.rnn.pad_sequence([*values, filler], batch_first=True, padding_value=fill)[:-1]


def anchor_rows(levels: Sequence[Tensor], width: int) -> Tensor:
    """Each level's (B, anchors * width, H, W) -> (B, all anchors, width), in the priors' order."""
    return torch.cat([x.permute(0, 2, 3, 1).reshape(len(x), -1, width) for x in levels], 1)


def single_frames(images: Tensor, metas: Sequence[dict]) -> Iterator[tuple[Tensor, dict]]:
    """Each frame of a batch as (1, 3, H, W), padded only as much as it would be alone."""
    for image, meta in zip(images.split(1), metas, strict=True):
        height, width = meta.get("pad_shape", image.shape[2:])
        yield image[..., :height, :width], meta


def full_precision(like: Tensor) -> torch.autocast:
    """Turn mixed precision off on the device of ``like``. Boxes and losses stay in float32."""
    return torch.autocast("cpu" if like.is_meta else like.device.type, enabled=False)


def weights_digest(module: nn.Module, settings: str) -> str:
    """The SHA-256 of ``settings`` and of the module's weights."""
    digest = hashlib.sha256(settings.encode())
    for tensor in module.state_dict().values():
        digest.update(tensor.cpu().reshape(-1).view(torch.uint8).numpy())
    return digest.hexdigest()


def without_wrapper(model: nn.Module) -> Any:
    """The model itself, which distributed training puts inside a wrapper."""
    return model.module if is_model_wrapper(model) else model


def refuse_foreign_weights(module: nn.Module) -> None:
    """Raise an error if a checkpoint has no weight that fits ``module``. mmengine only warns."""
    module._register_load_state_dict_pre_hook(_require_a_match, with_module=True)


def _require_a_match(module: nn.Module, weights: dict[str, Any], prefix: str, *_: Any) -> None:
    if prefix:  # this module is part of a larger model, which does its own check
        return
    own = dict(module.named_parameters())
    if not any(getattr(weights.get(key), "shape", None) == own[key].shape for key in own):
        raise UserError(
            f"none of the checkpoint's weights fits {type(module).__name__}: the checkpoint starts "
            f"with {list(weights)[:3]} and the model with {list(own)[:3]}"
        )

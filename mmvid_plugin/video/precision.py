"""Choosing the precision that a detector runs in."""

import ctypes
import os
import sys

from mmengine import Config

from ..utils.errors import UserError, note, one_line
from . import PRECISIONS
from .int8_model import Int8Model, has_int8

# The models for which the cost of a lower precision has been measured (docs/benchmarks.md).
_MEASURED = ("hf://facebook/detr-resnet-50",)


def choose_precision(
    precision: str, cfg: Config | None, device: str | None, track: bool
) -> tuple[str, Int8Model | None]:
    """The precision that ``precision`` stands for and, if that is "int8", the model in it.

    "auto" is "fp32", except that tracking runs the default model in "int8" on a CPU, and in "fp16"
    on a GPU.

    Args:
        cfg: the model's config, or None if it is known not to be a Hugging Face model's.
        device: by default, CUDA if there is one.
    """
    if precision not in PRECISIONS:
        raise UserError(f"precision must be one of {', '.join(PRECISIONS)}, got {precision!r}")
    if precision == "int8":
        if cfg is None or not has_int8(cfg):
            raise UserError("int8 is only for Hugging Face's DETR, such as the default model")
        if device not in (None, "cpu"):
            raise UserError(f"int8 runs only on a CPU, not on {device}")
        return precision, Int8Model(cfg)
    if precision != "auto":
        return precision, None
    if not (track and cfg and cfg.model.get("pretrained") in _MEASURED and has_int8(cfg)):
        return "fp32", None
    device = device or ("cuda" if _has_cuda() else "cpu")
    if device != "cpu":
        return "fp16" if device.startswith("cuda") else "fp32", None
    try:
        return "int8", Int8Model(cfg)
    except (UserError, OSError) as error:
        note(f"running in fp32, which is slower than int8: {one_line(error)}")
        return "fp32", None


def _has_cuda() -> bool:
    """Importing torch takes seconds, so it is asked only if NVIDIA's or AMD's driver is there."""
    try:
        ctypes.CDLL("nvcuda" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        if not os.path.exists("/dev/kfd"):
            return False
    import torch

    return torch.cuda.is_available()

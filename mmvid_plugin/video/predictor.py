"""A detector that is ready for inference: on its device, sped up, and in its precision."""

import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
from torch import nn

from ..accel.fuse import fuse
from ..models.base import FrameState
from ..models.still_detector import as_video_detector
from ..ops.products import has_fast_bfloat16
from ..utils.errors import UserError, note
from .frames import FrameInput
from .journal import RawDetections

_DTYPES = dict(fp32=torch.float32, bf16=torch.bfloat16, fp16=torch.float16)


class Predictor:
    """Runs a copy of ``model``, which is left as it is. Threads may share one predictor.

    Args:
        precision: "fp32", "bf16" or "fp16". Boxes are float32 in all of them.
        compile: run the backbone through ``torch.compile``, in place of the usual fusing.
    """

    def __init__(
        self, model: nn.Module, device: torch.device, precision: str = "fp32", compile: bool = False
    ) -> None:
        self.device, self.dtype = device, _DTYPES[precision]
        self._lock = threading.Lock()
        if compile:
            model = deepcopy(model).eval().to(device)
            _compile_backbone(model)
        else:
            model = fuse(model.eval().to(device))
        self.detector = as_video_detector(model)
        self.uses_references = self.detector.uses_references
        if precision != "fp32" and not self.detector.follows_autocast:
            raise UserError(f"this model runs only in fp32, not in {precision}")
        if precision == "bf16" and device.type == "cpu" and not has_fast_bfloat16():
            note("running in fp32, which is faster on a CPU without bfloat16 instructions")
            self.dtype = torch.float32

    def encode(self, frames: Sequence[FrameInput], positions: Sequence[int]) -> list[FrameState]:
        images, samples = map(list, zip(*frames, strict=True))
        with self._running():
            batch = self.detector.data_preprocessor(dict(inputs=images, data_samples=samples))
            metas = [
                dict(sample.metainfo, position=position)
                for sample, position in zip(batch["data_samples"], positions, strict=True)
            ]
            return self.detector.encode(batch["inputs"], metas)

    def as_reference(self, state: FrameState) -> FrameState:
        with self._running():
            return self.detector.as_reference(state)

    def detect(self, key: FrameState, references: Sequence[FrameState]) -> RawDetections:
        with self._running():
            found = self.detector.detect(key, references).cpu().numpy()
        optional = found.get("features"), found.get("tracker_scores")
        return RawDetections(found.labels, found.scores, found.bboxes, *optional)

    @contextmanager
    def _running(self) -> Iterator[None]:
        mixed = self.dtype != torch.float32
        autocast = torch.autocast(self.device.type, self.dtype if mixed else None, mixed)
        with self._lock, torch.no_grad(), autocast:
            yield


def usable_device(name: str | None) -> torch.device:
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"cannot use the device {name!r}: {str(error).splitlines()[0]}") from None
    return device


def _compile_backbone(model: nn.Module) -> None:
    if next(model.parameters()).is_cpu:
        from torch._inductor import config

        if not any(name and shutil.which(name) for name in config.cpp.cxx):
            raise UserError("--compile needs a C++ compiler, such as g++, and none was found")
    owner: Any = next(module for module in model.modules() if hasattr(module, "backbone"))
    owner.backbone = torch.compile(owner.backbone)

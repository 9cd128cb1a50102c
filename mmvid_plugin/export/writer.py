"""From a trained model to a checked folder of ONNX graphs."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor

from ..engine.checkpoints import LAST_CHECKPOINT
from ..engine.config import frame_pipeline
from ..engine.trained import Options
from ..utils.errors import UserError, one_line
from ..utils.files import StrPath
from ..utils.onnx_runtime import import_optional
from ..utils.outputs import Outputs
from ..video.inferencer import VideoInferencer
from ..zoo.hugging_face import names_model
from .base import EXPORTERS, Exporter
from .check import CHECKED_SIZES, TRACED_SIZE, check_against_torch, random_frame
from .folder import FILES, MANIFEST, Manifest, Normalization
from .tracing import write_graphs


def export_model(
    model: StrPath | None, checkpoint: StrPath | None, out: StrPath, cfg_options: Options = None
) -> float:
    """Write the model into the folder ``out``, unless the result differs from torch's.

    The other arguments are those of ``VideoInferencer``.

    Returns:
        The largest difference between a score from ONNX Runtime and from torch.
    """
    for package in ("onnx", "onnxruntime"):
        import_optional(package)
    if Path(out, LAST_CHECKPOINT).exists() or names_model(str(out)):
        raise UserError(f"{out} holds a model already: give the export a folder of its own")
    outputs = Outputs(Path(out), "an ONNX export")
    with outputs.staged(FILES, outdated=FILES) as staging:
        original = VideoInferencer(model, checkpoint, device="cpu", cfg_options=cfg_options)
        name = original.cfg.model.type
        kind = EXPORTERS.module_dict.get(getattr(original.model, "exporter", None))
        if kind is None:
            known = ", ".join(sorted(EXPORTERS.module_dict))
            raise UserError(f"{name} cannot be exported. These can: {known}")
        try:
            _write(original, kind(original.model), staging)
            return check_against_torch(original, VideoInferencer(staging, device="cpu"))
        except OSError:
            raise
        except Exception as error:  # a layer that cannot be traced may fail in any way
            raise UserError(f"this {name} cannot be exported: {one_line(error):.300}") from error


def _write(original: VideoInferencer, exporter: Exporter, folder: Path) -> None:
    manifest = Manifest(
        format=1,
        classes=original.classes,
        uses_references=bool(original.model.uses_references),
        pipeline=[step.to_dict() for step in frame_pipeline(original.cfg)],
        data_preprocessor=_normalization(original.model.data_preprocessor),
        test_cfg=exporter.selection,
    )
    (folder / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)))
    image, size = _network_input(original, TRACED_SIZE)
    any_size = any(_network_input(original, s)[0].shape != image.shape for s in CHECKED_SIZES)
    write_graphs(exporter, image, size, folder, any_size)


def _network_input(inferencer: VideoInferencer, size: tuple[int, int]) -> tuple[Tensor, Tensor]:
    """The ``image`` and the ``image_size`` of a frame of this height and width."""
    image, sample = inferencer.prepare(random_frame(size, np.random.default_rng(0)))
    batch = inferencer.model.data_preprocessor(dict(inputs=[image], data_samples=[sample]))
    return batch["inputs"], torch.tensor(sample.img_shape[:2])


def _normalization(preprocessor: Any) -> Normalization:
    def channels(name: str, default: float) -> Any:
        values = getattr(preprocessor, name, torch.tensor(default))
        return tuple(values.flatten().expand(3).tolist())

    return Normalization(
        bgr_to_rgb=preprocessor._channel_conversion,
        mean=channels("mean", 0.0),
        std=channels("std", 1.0),
        pad_size_divisor=preprocessor.pad_size_divisor,
        pad_value=preprocessor.pad_value,
    )

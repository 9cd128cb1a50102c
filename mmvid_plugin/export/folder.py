"""The files of an exported model, and the config that runs them."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from mmengine import Config

from ..engine.config import load_config
from ..engine.config_data import NotDataError, nested_dicts, require_inert
from ..utils.errors import UserError
from ..utils.files import StrPath, read_json
from ..zoo.catalog import DEFAULT_MODEL
from .selection import Selection

MANIFEST, ENCODE, DETECT = "model.json", "encode.onnx", "detect.onnx"
DETECT_ALONE = "detect_alone.onnx"  # for a model that uses references, when it gets none
FILES = (MANIFEST, ENCODE, DETECT, DETECT_ALONE)


class Normalization(msgspec.Struct, forbid_unknown_fields=True):
    """The arguments of mmdet's ``DetDataPreprocessor``."""

    bgr_to_rgb: bool
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    pad_size_divisor: Annotated[int, msgspec.Meta(gt=0)]
    pad_value: float


class Manifest(msgspec.Struct):
    """The content of ``model.json``."""

    format: Literal[1]
    classes: tuple[str, ...]
    uses_references: bool
    pipeline: list[dict[str, Any]]
    data_preprocessor: Normalization
    test_cfg: Selection

    @property
    def graphs(self) -> tuple[str, ...]:
        return (ENCODE, DETECT, DETECT_ALONE) if self.uses_references else (ENCODE, DETECT)


def is_exported(name: StrPath) -> bool:
    return any(Path(name, graph).is_file() for graph in (ENCODE, DETECT))


def read_manifest(folder: StrPath) -> Manifest:
    return read_json(Path(folder, MANIFEST), Manifest, "the description of an exported model")


def exported_config(folder: StrPath) -> Config:
    """A config for running and scoring the folder. Nothing in the folder is run as Python."""
    manifest, folder = read_manifest(folder), Path(folder).resolve()
    for settings in nested_dicts(manifest.pipeline):
        for key in ("backend_args", "file_client_args"):  # frames come from the user's own files
            settings.pop(key, None)
    try:
        require_inert(dict(pipeline=manifest.pipeline, classes=manifest.classes))
    except NotDataError as error:
        raise UserError(f"{folder / MANIFEST} could run code: {error}") from None
    cfg = load_config(DEFAULT_MODEL)
    cfg.model = dict(
        type="OnnxDetector",
        folder=str(folder),
        data_preprocessor=msgspec.to_builtins(manifest.data_preprocessor),
        test_cfg=msgspec.to_builtins(manifest.test_cfg),
    )
    for loader in (cfg.val_dataloader, cfg.test_dataloader):
        loader.dataset.update(type="VideoDetDataset", pipeline=_with_tuples(manifest.pipeline))
    cfg.work_dir = f"work_dirs/{folder.name}"
    return cfg


def _with_tuples(value: Any) -> Any:
    """JSON has only lists, and mmcv wants a size as a tuple."""
    if isinstance(value, dict):
        return {key: _with_tuples(item) for key, item in value.items()}
    if isinstance(value, list):
        items = list(map(_with_tuples, value))
        return items if any(isinstance(item, dict | tuple) for item in items) else tuple(items)
    return value

"""Where checkpoints come from, and whether one fits a model.

The loaders here serve every ``load_from`` and ``init_cfg`` in the process.
"""

import re
from pathlib import Path
from typing import Any

from mmengine.runner.checkpoint import CheckpointLoader
from safetensors.torch import load_file
from torch import nn

from ..compat.checkpoint_io import loader_for
from ..compat.safe_load import safe_load
from ..utils.errors import UserError
from ..utils.files import StrPath
from ..zoo.downloads import fetch

LAST_CHECKPOINT = "last_checkpoint"  # the file in a work folder that names its latest checkpoint


def resolve_checkpoint(path: StrPath) -> str:
    """The latest checkpoint of a work folder. Any other path or address is returned as it is."""
    if not Path(path).is_dir():
        return str(path)
    marker = Path(path, LAST_CHECKPOINT)
    if not marker.is_file():
        raise UserError(f"{path} is a folder that holds no training run's checkpoint")
    latest = Path(marker.read_text().strip())
    moved = Path(path, latest.name)
    return str(moved if moved.is_file() else latest)


def read_checkpoint(name: str) -> dict:
    """``name`` is a path or any address that mmengine knows."""
    return CheckpointLoader._get_checkpoint_loader(name)(name, "cpu")


@loader_for("")
def load_from_local(filename: StrPath, map_location: Any = "cpu") -> dict:
    path = Path(filename).expanduser()
    if not path.is_file():
        raise UserError(f"the checkpoint {path} does not exist")
    checkpoint: Any
    try:
        checkpoint = (
            load_file(path) if path.suffix == ".safetensors" else safe_load(path, map_location)
        )
    except Exception as error:  # a damaged file fails in a dozen different ways
        if refused := re.search(r"GLOBAL (\S+)|getattr of \S+", str(error)):
            cause = f"it holds {refused[1] or refused[0]}, and loading that could run code"
        else:
            cause = "it is damaged, or is not a checkpoint"
        raise UserError(f"cannot load {path}: {cause}") from error
    if not isinstance(checkpoint, dict):
        raise UserError(f"cannot load {path}: it holds a {type(checkpoint).__name__}, not weights")
    if isinstance(checkpoint.get("meta"), dict):
        checkpoint["meta"].pop("config", None)  # mmengine would execute this text on resuming
    return checkpoint


@loader_for("http://", "https://")
def load_from_url(filename: str, map_location: Any = "cpu") -> dict:
    """Replaces mmengine's loader for addresses, which lets the file run code."""
    return load_from_local(fetch(filename), map_location)


@loader_for("hf://")
def load_from_hugging_face(filename: str, map_location: Any = "cpu") -> dict:
    """``hf://owner/name`` is that repository's ``model.safetensors``."""
    from huggingface_hub import hf_hub_download

    try:
        path = hf_hub_download(filename.removeprefix("hf://"), "model.safetensors")
    except Exception as error:  # the kinds differ between versions of the client
        raise UserError(
            f"cannot download {filename} ({type(error).__name__}). To use a local copy, pass "
            "--cfg-options model.backbone.init_cfg.checkpoint=FILE"
        ) from error
    return load_file(path)


def checkpoint_classes(checkpoint: dict) -> tuple[str, ...] | None:
    """The class names that the checkpoint was trained with, if it says."""
    meta = checkpoint.get("meta") or {}
    for place in (meta.get("dataset_meta"), meta):
        if isinstance(place, dict) and (names := place.get("classes") or place.get("CLASSES")):
            return (names,) if isinstance(names, str) else tuple(names)
    return None


def load_trained_weights(model: nn.Module, checkpoint: dict, name: StrPath) -> None:
    """Load a checkpoint for inference, and refuse it unless its weights match the model's.

    Only parts marked ``starts_neutral``, which do nothing until trained, may be missing from it.
    """
    weights = checkpoint.get("state_dict", checkpoint)
    weights = {key.removeprefix("module."): value for key, value in weights.items()}
    try:
        missing, unexpected = model.load_state_dict(weights, strict=False)
    except RuntimeError as error:
        first_mismatch = str(error).splitlines()[1].strip()
        raise UserError(f"{name} does not fit the config: {first_mismatch}") from None
    neutral = tuple(
        f"{n}." for n, m in model.named_modules() if getattr(m, "starts_neutral", False)
    )
    missing = [k for k in missing if not k.startswith(neutral) and "num_batches_tracked" not in k]
    for keys, problem in (
        (missing, f"lacks {len(missing)} weights"),
        (unexpected, f"has {len(unexpected)} weights that the model does not use"),
    ):
        if keys:
            raise UserError(f"{name} does not fit the config: it {problem}, such as {keys[0]}")

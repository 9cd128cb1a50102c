"""The one way of finding and loading a trained model, whatever the user named."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmdet.registry import MODELS
from mmengine import Config
from mmengine.registry import DefaultScope

from ..data.class_names import name_indices
from ..data.coco_classes import synonyms
from ..export.folder import exported_config, is_exported
from ..models.still_detector import video_detector_class
from ..utils.errors import UserError, note
from ..utils.files import StrPath
from ..zoo import hugging_face
from ..zoo.catalog import DEFAULT_MODEL, entries
from ..zoo.hugging_face_config import hugging_face_config
from . import checkpoints
from .config import (
    config_classes,
    dataset_configs,
    load_config,
    set_classes,
    use_data_folder,
)
from .migration import migrate
from .same_model import require_same_model
from .saved_config import saved_config

Options = Mapping[str, Any] | None  # settings to merge into the config, as in --cfg-options


def find_trained(
    model: StrPath | None, checkpoint: StrPath | None = None, options: Options = None
) -> Config:
    """The model's config, whose ``load_from`` is its checkpoint.

    ``load_from`` is None for a Hugging Face model and for an export, which read their own weights.

    Args:
        model: a zoo name, ``hf://OWNER/NAME``, a Hugging Face model's folder, a config, a work
            folder, or a folder from ``mmvid export``. By default, the config saved with
            ``checkpoint``, or else the default model.
        checkpoint: a file, an address or a work folder. By default, the model's own weights.
    """
    return _find_trained(model, checkpoint, options)[0]


def _find_trained(
    model: StrPath | None, checkpoint: StrPath | None, options: Options
) -> tuple[Config, dict | None]:
    """The result of ``find_trained``, and the checkpoint's content if that had to be read."""
    name, zoo = str(model or ("" if checkpoint else DEFAULT_MODEL)), entries()
    if not checkpoint and name not in zoo and Path(name, checkpoints.LAST_CHECKPOINT).is_file():
        name, checkpoint = "", name
    exported = bool(name) and name not in zoo and is_exported(name)
    if exported and checkpoint:
        raise UserError(f"{name} is an exported model, which holds its weights: name no checkpoint")
    content = saved = None
    if checkpoint:
        content = checkpoints.read_checkpoint(checkpoints.resolve_checkpoint(checkpoint))
        saved = saved_config(checkpoint, content, to_build=not name)
    if not name:
        if saved is None:
            raise UserError(f"{checkpoint} comes without a saved config: name its config too")
        cfg = migrate(saved)
    elif name in zoo:
        cfg = load_config(zoo[name].config)
    elif exported:
        cfg = exported_config(name)
    elif hugging_face.names_model(name):
        cfg = hugging_face_config(name)
    else:
        cfg = load_config(name)
    if name:
        require_same_model(cfg, saved)
    cfg.merge_from_dict(dict(options or {}))

    if not checkpoint and video_detector_class(cfg.model).reads_own_weights:
        cfg.load_from = None
        return cfg, None
    checkpoint = checkpoint or (zoo[name].fetch() if name in zoo else cfg.get("load_from"))
    if not checkpoint:
        raise UserError(f"{name} has no trained weights in the zoo: name a checkpoint")
    cfg.load_from = checkpoints.resolve_checkpoint(checkpoint)
    return cfg, content


def _config_and_checkpoint(
    model: StrPath | None, checkpoint: StrPath | None, options: Options
) -> tuple[Config, dict]:
    """The config and its checkpoint's content, which is empty if it has no checkpoint."""
    cfg, content = _find_trained(model, checkpoint, options)
    if content is None and cfg.load_from:
        content = checkpoints.read_checkpoint(cfg.load_from)
    return cfg, content or {}


def load_trained(
    model: StrPath | None, checkpoint: StrPath | None = None, options: Options = None
) -> tuple[Config, Any, tuple[str, ...]]:
    """The config, the detector and its class names, which are the checkpoint's if it has any."""
    cfg, weights = _config_and_checkpoint(model, checkpoint, options)
    classes = checkpoints.checkpoint_classes(weights) or config_classes(cfg)
    set_classes(cfg, classes)
    with DefaultScope.overwrite_default_scope("mmdet"):
        detector = MODELS.build(cfg.copy().model)
    if cfg.load_from:
        checkpoints.load_trained_weights(detector, weights, cfg.load_from)
    return cfg, detector.eval(), classes


def scoring_config(
    model: StrPath | None,
    checkpoint: StrPath | None,
    data: StrPath | None,
    mode: str = "video",
    options: Options = None,
) -> Config:
    """The config that scores the model on a data folder, whose classes are matched by name."""
    cfg, weights = _config_and_checkpoint(model, checkpoint, options)
    if data:
        trained = checkpoints.checkpoint_classes(weights)
        classes = trained or config_classes(cfg)
        in_data = use_data_folder(cfg, data, "val")
        if renamed := synonyms(classes, in_data):
            note("scoring " + ", ".join(f"{name} as {other}" for name, other in renamed.items()))
            classes = tuple(renamed.get(name, name) for name in classes)
        if cfg.load_from and not trained and (name_indices(in_data, classes) < 0).all():
            classes = in_data  # weights that name no classes were trained on this data's, then
        set_classes(cfg, classes)
    if mode != "video" and cfg.test_cfg.get("type") == "VideoTestLoop":
        cfg.test_cfg.mode = mode
    return cfg


def enable_tracking(cfg: Config, every: int | str | None = None, **options: Any) -> None:
    """Make the config's test run track, which takes it through the unlabelled frames too."""
    cfg.test_cfg.update(track=True, every=every, **options)
    for dataset in dataset_configs(cfg.test_dataloader.dataset):
        dataset.with_unlabeled = True

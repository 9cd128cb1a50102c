"""The config that a training run saved, read as data so that a stranger's run executes nothing."""

import os
import re
from pathlib import Path
from typing import Any

from mmengine import Config

from ..utils.errors import UserError, note
from ..utils.files import StrPath
from .checkpoints import LAST_CHECKPOINT, read_checkpoint, resolve_checkpoint
from .config_data import NotDataError, nested_dicts, parse_config, registered_classes, require_inert

# Where the run wrote or sent things. Using its weights must not write there again.
_OUTPUT_KEYS = {"outfile", "outfile_prefix", "out_file_path", "out_dir", "test_out_dir", "save_dir"}
_OUTPUT_KEYS |= {"collect_dir", "log_file", "backend_args", "file_client_args"}
_RUN_KEYS = ("work_dir", "experiment_name", "launcher", "custom_hooks", "compile", "visualizer")
_STOCK_HOOKS = {"IterTimerHook", "LoggerHook", "ParamSchedulerHook", "DistSamplerSeedHook"}
_STOCK_HOOKS |= {"CheckpointHook", "DetVisualizationHook"}


def saved_config(
    source: StrPath, checkpoint: dict | None = None, *, to_build: bool = True
) -> Config | None:
    """The config stored in a checkpoint, or in a work folder's latest one. None if there is none.

    It keeps the model, the data and the schedule, but not the run's folders, custom hooks or
    imports. If the data moved together with the work folder, its paths follow.

    Args:
        checkpoint: the content of ``source``, if the caller has read it already.
        to_build: refuse a config that would run code if it were built. With False the result is
            only good for ``require_same_model``, and nothing is refused.
    """
    path = Path(address := resolve_checkpoint(source))
    checkpoint = read_checkpoint(address) if checkpoint is None else checkpoint
    meta = checkpoint.get("meta")
    if not isinstance(meta, dict) or not isinstance(text := meta.get("cfg"), str):
        return None
    name = re.fullmatch(r"([\w.+-]+)_\d{8}_\d{6}", str(meta.get("experiment_name")))
    filename = path.with_name(f"{name[1] if name else 'config'}.py")
    try:
        values = parse_config(text)
        if not isinstance(values.get("model"), dict):
            return None
        if not to_build:
            return Config({key: values.get(key) for key in ("model", "test_dataloader")})
        _forget_the_run(values)
        require_inert(values)
    except NotDataError as error:
        if not to_build:
            return None
        raise UserError(
            f"the config saved in {source} could run code: {error}. "
            f"If you trust it, name the config file too: {filename} (--config in infer and track)"
        ) from None
    if path.is_file():
        _follow_data(values, _folder_saved_in(checkpoint), path.absolute().parent)
    return Config(values, cfg_text=text, filename=str(filename))


def _forget_the_run(values: dict[str, Any]) -> None:
    """Remove, in place, the run's output paths, imports and custom hooks."""
    for key in (*_RUN_KEYS, "filename", "text", "pretty_text", "env_variables"):  # Config's own
        values.pop(key, None)
    for settings in nested_dicts(values):
        for key in _OUTPUT_KEYS:
            settings.pop(key, None)
    values.update(custom_imports=dict(imports=["mmvid_plugin"]), load_from=None, resume=False)
    values["visualizer"] = dict(
        type="DetLocalVisualizer", name="visualizer", vis_backends=[dict(type="LocalVisBackend")]
    )
    ours = {n for n, c in registered_classes().items() if c.__module__.startswith("mmvid_plugin.")}
    hooks = values.get("default_hooks")
    values["default_hooks"] = {
        name: hook
        for name, hook in (hooks.items() if isinstance(hooks, dict) else ())
        if isinstance(hook, dict) and str(hook.get("type")) in ours | _STOCK_HOOKS
    }


def _folder_saved_in(checkpoint: dict) -> Path | None:
    """The folder that the checkpoint was first written to, if it says."""
    try:
        known = checkpoint["message_hub"]["runtime_info"]
        return Path(known.get("last_ckpt") or known["best_ckpt"]).parent
    except (KeyError, TypeError, AttributeError):
        return None


def follow_moved_folder(cfg: Config) -> None:
    """If ``cfg`` is the file that a run saved in its work folder, correct its paths after a move.

    Otherwise training from a copied folder's config would write into the original.
    """
    if not cfg.filename or not (marker := Path(cfg.filename).with_name(LAST_CHECKPOINT)).is_file():
        return
    try:
        written = parse_config(Path(cfg.filename).read_text("utf-8"))
    except (NotDataError, FileNotFoundError):
        return  # the user's own config, or one that was read from a checkpoint
    latest, folder = Path(marker.read_text().strip()), marker.absolute().parent
    if "work_dir" not in written or not (folder / latest.name).is_file():
        return
    if cfg.get("work_dir") == written["work_dir"]:
        cfg.work_dir = str(folder)
    start = Path(cfg.get("load_from") or "")
    if start.parent == Path(written["work_dir"]) and (folder / start.name).is_file():
        cfg.load_from = str(folder / start.name)
    unchanged = {
        key: value
        for key, value in cfg.items()
        if _label_files(value) == _label_files(written.get(key))
    }
    _follow_data(unchanged, latest.parent, folder)


def _label_files(value: Any) -> list[tuple]:
    """The ``data_root`` and ``ann_file`` of each data set and evaluator in a part of a config."""
    readers = (settings for settings in nested_dicts(value) if "ann_file" in settings)
    return [(settings.get("data_root"), settings["ann_file"]) for settings in readers]


def _follow_data(values: dict[str, Any], old_folder: Path | None, folder: Path) -> None:
    """Point the data sets and evaluators at their data, after the work folder has moved."""
    moved: dict[str, str] = {}
    for settings in nested_dicts(values):
        file, root = settings.get("ann_file"), settings.get("data_root")
        key = "data_root" if root and not os.path.isabs(str(file)) else "ann_file"
        if file and isinstance(old := settings.get(key), str):
            if old not in moved:
                moved[old] = _moved_path(old, old_folder, folder)
            settings[key] = moved[old]


def _moved_path(name: str, old_folder: Path | None, folder: Path) -> str:
    """Where the data at ``name`` is, now that its work folder has moved from ``old_folder``."""
    path = Path(name)
    if path.is_absolute() and old_folder and old_folder.is_absolute():
        alongside = os.path.normpath(folder / os.path.relpath(path, old_folder))
        if os.path.exists(alongside):
            return alongside
    if path.exists():
        return name
    # The folder moved within the project as well. Look above it for the longest end of the path.
    for start in range(int(path.is_absolute()), len(path.parts) - 1):
        for parent in folder.parents:
            if (found := parent.joinpath(*path.parts[start:])).exists():
                note(f"{name} is gone, so {found} is used")
                return str(found)
    return name

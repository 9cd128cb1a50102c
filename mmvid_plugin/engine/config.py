"""Loading a config, and setting it up for a data folder or a checkpoint."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from mmdet.registry import DATASETS
from mmengine import Config, ConfigDict

from ..data.coco_json import read_header
from ..data.formats.data_folder import require_split
from ..models.still_detector import video_detector_class
from ..utils.errors import UserError
from ..utils.files import StrPath
from ..zoo.config_files import ROOT, find_config
from .migration import migrate
from .saved_config import follow_moved_folder


def load_config(config: StrPath) -> Config:
    path = find_config(config)
    try:
        cfg = Config.fromfile(str(path))
    except Exception as error:  # a config is a program, and can fail in any way
        raise UserError(f"{path} is not a valid config: {type(error).__name__}: {error}") from error
    if "model" not in cfg:
        raise UserError(f"{path} is not a valid config: it defines no model")
    follow_moved_folder(cfg)
    return migrate(cfg)


def dataset_configs(dataset: ConfigDict) -> Iterator[ConfigDict]:
    """Yield the dataset's config or, for a wrapper such as ``ConcatDataset``, those inside it."""
    inner = dataset.get("datasets") or ([dataset.dataset] if "dataset" in dataset else [])
    if not inner:
        yield dataset
    for child in inner:
        yield from dataset_configs(child)


def metric_configs(evaluator: ConfigDict | list[ConfigDict]) -> list[ConfigDict]:
    return list(evaluator) if isinstance(evaluator, list | tuple) else [evaluator]


def config_classes(cfg: Config) -> tuple[str, ...]:
    """The model's own class names, else the test data's, else numbers."""
    names_or_count = video_detector_class(cfg.model).get_classes(cfg.model)
    if isinstance(names_or_count, tuple):
        return names_or_count
    count = names_or_count
    dataset = next(dataset_configs(cfg.test_dataloader.dataset))
    defaults = getattr(DATASETS.get(dataset.type), "METAINFO", {})
    names = (dataset.get("metainfo") or defaults).get("classes", ())
    names = (names,) if isinstance(names, str) else tuple(names)
    return names if len(names) == count else tuple(map(str, range(count)))


def set_classes(cfg: Config, classes: Sequence[str]) -> None:
    """Size the model for ``classes``, and have every dataset label its boxes by them."""
    video_detector_class(cfg.model).set_classes(cfg.model, classes)
    for split in ("train", "val", "test"):
        if loader := cfg.get(f"{split}_dataloader"):
            for dataset in dataset_configs(loader.dataset):
                dataset.metainfo = dict(classes=tuple(classes))


def frame_pipeline(cfg: Config) -> list[ConfigDict]:
    """The steps that prepare a frame at test time."""
    return next(dataset_configs(cfg.test_dataloader.dataset)).pipeline


def find_step(pipeline: Sequence[ConfigDict], name: str) -> ConfigDict:
    """The first step whose type has ``name`` in it. "Resize" finds ``ClipResize`` too."""
    for step in pipeline:
        if name in str(step.type):
            return step
    raise UserError(f"the pipeline has no {name} step")


def use_data_folder(cfg: Config, folder: StrPath, needed: str) -> tuple[str, ...]:
    """Point the config at a folder that ``mmvid convert`` wrote, and return the data's classes.

    ``needed`` is the split that must be there: "train" or "val". Validation is turned off without
    ``val.json``. If the config mixes in a second dataset, that is ``stills.json`` or is left out.
    """
    files = {name: Path(folder, f"{name}.json").absolute() for name in ("train", "stills", "val")}
    require_split(folder, needed)
    _use_video_runtime(cfg)

    def read_from(dataset: ConfigDict, file: Path) -> None:
        dataset.update(type="VideoDetDataset", ann_file=str(file), data_root="")
        dataset.data_prefix = {}
        dataset.pop("backend_args", None)  # mmdet's own configs have it; the folder is local

    if cfg.get("train_dataloader"):
        if "datasets" in (mix := cfg.train_dataloader.dataset):
            mix.datasets = mix.datasets[: 2 if files["stills"].is_file() else 1]
        for dataset, name in zip(dataset_configs(mix), ("train", "stills"), strict=False):
            read_from(dataset, files[name])
    for split in ("val", "test"):
        if loader := cfg.get(f"{split}_dataloader"):
            read_from(next(dataset_configs(loader.dataset)), files["val"])
            for metric in metric_configs(cfg[f"{split}_evaluator"]):
                metric.ann_file = str(files["val"])
    if not files["val"].is_file():
        cfg.update(val_dataloader=None, val_evaluator=None, val_cfg=None)
    return read_header(files["train"] if files["train"].is_file() else files["val"]).classes


def _use_video_runtime(cfg: Config) -> None:
    """Give one of mmdet's own configs what the shipped ones have: our runner, loops and metric.

    ``CocoMetric`` matches classes by their order and not by name, and cannot write detections
    for ``mmvid eval``. ``VIDMetric`` takes its place, under the COCO rule.
    """
    if "runner_type" not in cfg:
        runtime = Config.fromfile(str(ROOT / "configs/_base_/runtime.py"))
        cfg.update(runner_type=runtime.runner_type, default_scope=runtime.default_scope)
        imports = cfg.setdefault("custom_imports", ConfigDict(imports=[])).imports
        imports = [imports] if isinstance(imports, str) else imports
        cfg.custom_imports.imports = [*imports, *runtime.custom_imports.imports]
        hooks = cfg.setdefault("default_hooks", ConfigDict())
        hooks.update({name: runtime.default_hooks[name] for name in ("setup_check", "finite_loss")})
        hooks.float32_heads = dict(type="Float32HeadsHook")
        if (saving := hooks.get("checkpoint")) and saving.get("type") == "CheckpointHook":
            saving.type = runtime.default_hooks.checkpoint.type
        migrate(cfg)
    for split in ("val", "test"):
        if loader := cfg.get(f"{split}_dataloader"):
            loader.sampler = dict(type="WholeVideoSampler")
            for metric in metric_configs(cfg[f"{split}_evaluator"]):
                if metric.type == "CocoMetric":
                    metric.clear()
                    metric.update(type="VIDMetric", protocol="coco")
    saving = cfg.get("default_hooks", {}).get("checkpoint") or {}
    if saving.get("save_best") == "coco/bbox_mAP":
        saving["save_best"] = "coco/mAP"

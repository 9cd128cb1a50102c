"""What ``mmvid train --data DIR`` trains: the model, its input size and the length of training."""

from collections.abc import Callable
from contextlib import redirect_stdout
from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
from mmdet.registry import MODELS
from mmengine import Config, ConfigDict
from mmengine.device import get_device
from mmengine.registry import DefaultScope
from torchvision.ops import box_iou

from ..data.annotations import Annotations, read_annotations
from ..data.datasets.spaced_frames import choose_frames
from ..data.datasets.stored_candidates import LoadCandidates
from ..data.datasets.video_dataset import VideoView
from ..models.video_head.adapters import ADAPTERS
from ..models.video_head.detector import known_columns
from ..models.video_head.inputs import Frames, make_guesses, stack_frames
from ..utils.errors import DamagedFrameError, UserError
from ..utils.spacing import evenly_spaced
from ..zoo import hugging_face
from ..zoo.catalog import DEFAULT_MODEL
from .candidate_store import FOLDER, CandidateStore
from .config import (
    config_classes,
    find_step,
    frame_pipeline,
    load_config,
    set_classes,
    use_data_folder,
)
from .trained import Options, find_trained

HEAD, FULL, SMALL = "video-head_detr_r50", "video-head_detr_r50_full", "selsa-tracks_small"
MIN_RECALL = 0.8  # a detector that finds fewer of the labelled boxes is not kept frozen
_PROBE_FRAMES = 24
_VALIDATIONS = 4
_MAX_VAL_VIDEOS, _MAX_VAL_FRAMES = 50, 1500
_OBJECT_SIDE = 64  # the least size of a typical object, in the detector's input pixels
_SMALL_OBJECT_SIDE = 26  # the same for the small network
_MAX_SHORT_SIDE = 800
_SMALL_PIXELS = 512 * 384  # the area of the small network's largest input
_SMALL_OBJECTS = 4  # how many objects in a frame the small config's numbers of RoIs allow for

Say = Callable[[str], None]


def choose_config(
    data: Path, model: str | None, work_dir: Path, options: Options, say: Say
) -> Config:
    """The config to train on the data folder. ``say`` gets the reasons, a line at a time.

    Args:
        model: the still detector to start from. By default, ``detr_r50``.
        options: settings that overrule the recipe's own.
    """
    still = find_trained(model)
    cfg = _for_data(_wrapping(HEAD, still), data)
    table = read_annotations(data / "train.json")
    sides = _object_sides(table)
    labelled, videos = int(table.labeled.sum()), len(table.video_names)
    in_videos = "one video" if videos == 1 else f"{videos} videos"
    say(f"Data: {labelled} labelled frames in {in_videos}; classes: {', '.join(table.classes)}")

    frames = int(np.clip(labelled // 6, 150, 2000))
    find_step(cfg.train_dataloader.dataset.pipeline, "Sampler").max_frames = frames
    chosen = choose_frames(table, table.labeled, frames)
    _keep_objects_visible(cfg, sides)
    _set_length(cfg, max(len(chosen), 200))
    name = model or DEFAULT_MODEL
    showing = np.intersect1d(chosen, table.frames[~table.ignored])
    probed = evenly_spaced(showing, _PROBE_FRAMES)
    recall = _measure_recall(_with_options(cfg, options), table, probed, work_dir)
    say(f"Detector: {name} proposes {recall:.0%} of the labelled boxes that were checked")

    if recall >= MIN_RECALL:
        columns = known_columns(table.classes, config_classes(still))
        known = [own for own, column in zip(table.classes, columns, strict=True) if column >= 0]
        say(f"Plan: keep it frozen, and train a video head on {len(chosen)} of the frames")
        say(f"Classes that it knows by name: {', '.join(known) or 'none'}")
    elif model or get_device() != "cpu":
        cfg = _for_data(_wrapping(FULL, still), data)
        _keep_objects_visible(cfg, sides)
        _set_length(cfg, int(np.clip(2 * labelled, 1000, 10_000)))
        say("Plan: that is too few to keep it frozen, so all of it trains along with a video head")
        if get_device() == "cpu":
            say("This takes hours on a CPU. Without --model, a small network trains in minutes")
    else:
        cfg = _small_network(data, table, sides)
        say(
            "Plan: that is too few to keep it frozen, and training it takes hours on a CPU, so a "
            "small SELSA network trains whole (--model detr_r50 trains DETR all the same)"
        )
    if cfg.val_dataloader:
        cfg.val_evaluator.classwise = True
        _limit_validation(cfg, read_annotations(data / "val.json"), say)
    return _with_options(cfg, options)


def _with_options(cfg: Config, options: Options) -> Config:
    cfg = deepcopy(cfg)
    cfg.merge_from_dict(dict(options or {}))
    return cfg


def _for_data(cfg: Config, data: Path) -> Config:
    set_classes(cfg, use_data_folder(cfg, data, "train"))
    return cfg


def _wrapping(name: str, still: Config) -> Config:
    """The shipped config ``name``, changed to wrap ``still`` and to resize frames as it does."""
    cfg, kind = load_config(name), str(still.model.type)
    if kind in ADAPTERS:
        source = dict(detector=still.model, pretrained=still.load_from)
        cfg.model.detector = dict(type=ADAPTERS[kind], classes=config_classes(still), **source)
    elif pretrained := still.model.get("pretrained"):
        is_local = not pretrained.startswith(hugging_face.SCHEME)
        cfg.model.detector.pretrained = (
            str(Path(pretrained).expanduser().absolute()) if is_local else pretrained
        )
    else:
        raise UserError(f"a video head cannot wrap {kind}: it has no adapter")
    resizing = [s for s in frame_pipeline(still) if "Resize" in s.type or s.type == "Pad"]
    for step in _resize_steps(cfg):
        step.transforms = deepcopy(resizing)
    return cfg


def _resize_steps(cfg: Config, kind: str = "EachFrame") -> list[ConfigDict]:
    loaders = filter(None, (cfg.train_dataloader, cfg.val_dataloader, cfg.test_dataloader))
    return [step for loader in loaders for step in loader.dataset.pipeline if step.type == kind]


def _object_sides(table: Annotations) -> np.ndarray:
    """The square root of each object's area, as a share of its frame's shorter side."""
    boxes, frames = table.boxes[~table.ignored], table.frames[~table.ignored]
    if not len(boxes):
        raise UserError(f"{table.path} has no labelled box to learn from")
    return np.sqrt(np.prod(boxes[:, 2:] - boxes[:, :2], 1)) / table.sizes[frames].min(1)


def _keep_objects_visible(cfg: Config, sides: np.ndarray) -> None:
    """Give the detector larger frames if the objects are small, even beyond the frames' own size.

    Enlarging adds no detail, but it gives each object more cells of the detector's feature map.
    """
    wanted = int(min(_OBJECT_SIDE / np.median(sides), _MAX_SHORT_SIDE))
    for step in _resize_steps(cfg):
        if limits := (resize := step.transforms[0]).get("short_side"):
            resize.short_side = tuple(max(limit, wanted) for limit in limits)


def _small_network(data: Path, table: Annotations, sides: np.ndarray) -> Config:
    """Frames are as small as the objects allow, and the batch grows as they shrink."""
    cfg = _for_data(load_config(SMALL), data)
    short, long = np.median(np.sort(table.sizes, 1), 0)
    largest = (_SMALL_PIXELS / (short * long)) ** 0.5
    scale = min(max(_SMALL_OBJECT_SIDE / np.median(sides), 128) / short, largest)
    for step in _resize_steps(cfg, "ClipResize"):
        step.scale = (round(long * scale), round(short * scale))
    batch = int(np.clip((largest / scale) ** 2, 1, 3))
    cfg.train_dataloader.batch_size = cfg.auto_scale_lr.base_batch_size = batch
    _allow_for_crowds(cfg.model, table)
    cfg.optim_wrapper.type = "AmpOptimWrapper"
    cfg.optim_wrapper.optimizer.lr *= batch**0.5
    cfg.default_hooks.checkpoint.update(max_keep_ckpts=1, save_best="ilsvrc/mAP", rule="greater")
    _set_length(cfg, int(np.clip(2 * table.labeled.sum() / batch, 500, 1500)), validations=2)
    return cfg


def _allow_for_crowds(model: ConfigDict, table: Annotations) -> None:
    """Multiply the numbers of RoIs, so that nearly every frame has enough for its objects."""
    objects = np.percentile(np.diff(table.box_starts)[table.labeled], 99)
    factor = max(int(np.ceil(objects / _SMALL_OBJECTS)), 1)
    model.roi_head.reference_proposals *= factor
    for stage in (model.train_cfg.rpn, model.train_cfg.rcnn):
        stage.sampler.num *= factor
    for proposals in (model.train_cfg.rpn_proposal, model.test_cfg.rpn):
        proposals.nms_pre *= factor
        proposals.max_per_img *= factor


def _set_length(cfg: Config, iterations: int, validations: int = _VALIDATIONS) -> None:
    interval = -(-iterations // validations)
    cfg.train_cfg.update(max_iters=interval * validations, val_interval=interval)
    cfg.default_hooks.checkpoint.interval = min(interval, 500)


def _limit_validation(cfg: Config, table: Annotations, say: Say) -> None:
    frames = np.flatnonzero(table.labeled)
    if len(frames) > _MAX_VAL_FRAMES:
        videos = evenly_spaced(np.unique(table.videos[frames]), _MAX_VAL_VIDEOS)
        items = evenly_spaced(
            np.flatnonzero(np.isin(table.videos[frames], videos)), _MAX_VAL_FRAMES
        )
        cfg.val_dataloader.dataset.indices = items.tolist()
        say(f"Validation: {len(items)} of {len(frames)} labelled frames; `mmvid test` scores all")


def _measure_recall(cfg: Config, table: Annotations, frames: np.ndarray, work_dir: Path) -> float:
    """The share of the objects that a candidate, or a pair of them, overlaps by half."""
    with DefaultScope.overwrite_default_scope("mmdet"), redirect_stdout(None):
        model = MODELS.build(deepcopy(cfg.model))
        model.detector.init_weights()
        root = cfg.default_hooks.store_candidates.get("out_dir") or work_dir / FOLDER
        store = CandidateStore(Path(root), model.to(get_device()), cfg)
    videos = [VideoView(table, table.frames_dir, video) for video in table.videos[frames]]
    infos = [video[frame - video.start] for video, frame in zip(videos, frames, strict=True)]
    store.add([(info["img_path"], False) for info in infos], "Trying the detector")

    reader, found, damage = LoadCandidates(), [], None
    reader.folder = store.folder
    for info in infos:
        try:
            frame = reader.load(info, flipped=False)
        except DamagedFrameError as error:
            damage = error
            continue
        guesses = make_guesses(
            stack_frames([Frames(**frame["candidates"])]), model.video_head.pairs
        )
        objects = torch.from_numpy(frame["gt"]["bboxes"][~frame["gt"]["ignored"]])
        found += (box_iou(objects, guesses.boxes[guesses.valid]) >= 0.5).any(1).tolist()
    if not found:
        raise damage or UserError(f"the boxes of {table.path} lie outside their frames")
    return float(np.mean(found))

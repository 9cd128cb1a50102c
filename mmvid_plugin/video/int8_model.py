"""DETR in int8 on ONNX Runtime. Once its graph is cached, it starts and runs without torch."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from mmengine import Config, ConfigDict

from ..ops.resizing import resize_within
from ..ops.selection import select_boxes
from ..utils.errors import UserError, note, one_line
from ..utils.files import StrPath, atomic_path, locked
from ..utils.onnx_runtime import Arrays, Graph
from ..zoo import hugging_face
from ..zoo.catalog import DEFAULT_MODEL, entries
from ..zoo.downloads import cache_dir
from ..zoo.hugging_face_config import hugging_face_config
from .frames import FrameInput
from .journal import RawDetections

GRAPH_VERSION = 1  # raise it with any change to the graph, so that caches are made again
_PIPELINE = ["LoadImageFromFile", "ResizeWithin", "LoadAnnotations", "PackDetInputs"]
_MAX_THREADS = 8  # one frame's layers are too small to share among more


def detr_config(model: StrPath | None, options: Any) -> Config | None:
    """The config of the default model or of a Hugging Face model, read without torch.

    None for any other kind of name.
    """
    name, zoo = str(model or DEFAULT_MODEL), entries()
    if name == DEFAULT_MODEL:
        cfg = Config.fromfile(str(zoo[name].config))
    elif name not in zoo and hugging_face.names_model(name):
        cfg = hugging_face_config(name)
    else:
        return None
    cfg.merge_from_dict(dict(options or {}))
    return cfg


def has_int8(cfg: Config) -> bool:
    """Whether ``Int8Model`` computes what the config describes, up to rounding."""
    model, steps = cfg.model, cfg.test_dataloader.dataset.get("pipeline", ())
    if model.keys() != {"type", "pretrained", "test_cfg"} or cfg.get("load_from"):
        return False
    if model.type != "HuggingFaceDetector" or [step.type for step in steps] != _PIPELINE:
        return False
    folder = hugging_face.model_folder(model.pretrained)
    return hugging_face.is_detr(folder)


class Int8Model:
    """A config for which ``has_int8`` holds. It is its own predictor, and threads may share it."""

    policy = None
    uses_references = False

    def __init__(self, cfg: Config) -> None:
        self._test_cfg: ConfigDict = cfg.model.test_cfg
        resize = cfg.test_dataloader.dataset.pipeline[1]
        self._sizes = {key: value for key, value in resize.items() if key != "type"}
        folder = hugging_face.model_folder(cfg.model.pretrained)
        self.classes = tuple(hugging_face.class_columns(folder))
        self._path = _graph_path(folder)
        self._graph = _load_graph(cfg.model.pretrained, self._path)

    @property
    def predictor(self) -> "Int8Model":
        return self

    def identity(self) -> str:
        return repr((self._path.name, self._test_cfg, self._sizes))

    def prepare(self, image: np.ndarray) -> FrameInput:
        resized, scale_factor = resize_within(image, **self._sizes)
        return FrameInput(resized.transpose(2, 0, 1), dict(scale_factor=scale_factor))

    def encode(self, frames: Sequence[FrameInput], positions: Sequence[int]) -> list[RawDetections]:
        return [self._detections(frame) for frame in frames]

    def detect(self, key: RawDetections, references: Sequence[Any]) -> RawDetections:
        return key

    def _detections(self, frame: FrameInput) -> RawDetections:
        image = np.ascontiguousarray(np.asarray(frame.image).transpose(1, 2, 0))
        found: Arrays = self._graph(dict(image=image))
        meta = dict(img_shape=image.shape[:2], scale_factor=frame.sample.get("scale_factor"))
        rows, boxes, scores, tracker_scores = select_boxes(
            found["boxes"], found["scores"], found["labels"], meta, **self._test_cfg
        )
        labels, features = found["labels"][rows], found["features"][rows]
        return RawDetections(labels, scores, boxes, features, tracker_scores)


def _graph_path(folder: Path) -> Path:
    """The name changes with the model's files, which are known by their place, size and time."""
    files = [(str(f.resolve()), f.stat()) for f in hugging_face.model_files(folder)]
    facts = GRAPH_VERSION, [(name, stat.st_size, stat.st_mtime_ns) for name, stat in files]
    name = hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
    return cache_dir().with_name("mmvid") / f"detr-int8-{name}.onnx"


def _load_graph(pretrained: str, path: Path) -> Graph:
    """From the cache. A file that is missing or damaged is made first, by one process only."""
    load = partial(Graph, path, _thread_count())
    with suppress(UserError):
        return load()
    with locked(path.with_suffix(".lock")):
        with suppress(UserError):  # another process has made it meanwhile
            return load()
        note(f"preparing the model for this and later runs, in {path.parent}")
        from ..export.quantize import write_int8_graph

        try:
            with atomic_path(path) as temporary:
                write_int8_graph(pretrained, temporary)
        except (UserError, OSError):
            raise
        except Exception as error:  # the tracer and the quantiser may fail in any way
            raise UserError(f"cannot make the int8 model: {one_line(error):.300}") from error
    return load()


def _thread_count() -> int:
    """``OMP_NUM_THREADS``, as for torch, or else the cores that this process may use."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdigit() else min(cv2.getNumberOfCPUs(), _MAX_THREADS)

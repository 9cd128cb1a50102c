"""The Python API: a model that is loaded once, and run on any number of videos."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..tracking.tracker import Tracker
from ..utils.background import read_ahead
from ..utils.errors import UserError
from ..utils.files import StrPath
from .class_filter import ClassFilter, find_labels
from .frames import Frame, FrameInput, FrameSource
from .function_model import DetectFunction, FunctionModel
from .int8_model import Int8Model, detr_config
from .journal import Journal
from .live import LiveSource
from .precision import choose_precision
from .references import check_mode
from .result import FrameResult
from .session import VideoSession, default_every
from .sources import Source, open_source, spooled

if TYPE_CHECKING:  # these import torch, which takes seconds and which not every model needs
    from ..data.datasets.reference_sampler import ReferenceFrameSampler
    from .torch_model import TorchModel

_GPU_BATCH_SIZE = 4


class VideoInferencer:
    """Runs a detector on video, through the config's test pipeline.

    Each call has a session of its own, so any number of streams can share one inferencer.

    Args:
        model: a zoo name, ``hf://OWNER/NAME``, a Hugging Face model's folder, an exported folder,
            a config, or a work folder. By default, ``detr_r50``. It may also be a
            function from a BGR image to (N, 4) boxes, (N,) scores and (N,) labels.
        checkpoint: a file, an address, or a work folder. By default, the model's own weights.
        mode: "video" attends to the frames that the config chooses, "live" to past frames only, and
            "still" to none. A single-frame detector is the same in all three.
        track: link the boxes into tracks and fuse them over time, as ``mmvid track`` does. In
            "live" mode no result depends on a later frame.
        every: with ``track``, run the detector on every Nth frame, or choose the frames with
            "auto". The default is "auto" for a still detector, and 1 for a video detector.
        classes: keep only the objects of these classes.
        names: the names of a function's labels.
        score_thr: leave out detections that score less.
        device: by default, CUDA if there is one.
        precision: "fp32", "bf16", "fp16" or, for DETR on a CPU, "int8". Boxes are float32 in all of
            them. "auto" is "fp32", except that ``track`` runs the default model in "int8" on a CPU
            and in "fp16" on a GPU.
        batch_size: how many frames of a file go through the detector at once. By default, 1 on a
            CPU and 4 on a GPU.
        compile: run the backbone through ``torch.compile``, which makes the first frame slow.
        cfg_options: settings to change in the config, such as ``{"model.test_cfg.nms_iou": 0.6}``.

    Example:
        >>> detect = VideoInferencer()
        >>> for result in detect("clip.mp4"):
        ...     print(result.frame, result.names, result.boxes)
    """

    def __init__(
        self,
        model: StrPath | DetectFunction | None = None,
        checkpoint: StrPath | None = None,
        *,
        mode: str = "video",
        track: bool = False,
        every: int | str | None = None,
        classes: Sequence[str] | None = None,
        names: Sequence[str] | None = None,
        score_thr: float = 0.3,
        device: str | None = None,
        precision: str = "auto",
        batch_size: int | None = None,
        compile: bool = False,
        cfg_options: Mapping[str, Any] | None = None,
    ) -> None:
        check_mode(mode)
        if batch_size is not None and batch_size < 1:
            raise UserError(f"the batch size must be at least 1, got {batch_size}")
        self.score_thr = score_thr
        if every is not None and not track:
            raise UserError("`every` goes with track=True")
        self.track, self.every = track, 1 if every is None else every
        self._live = mode == "live"
        self._new_tracker()  # checks the settings, before the wait for the model

        if callable(model) != bool(names):
            raise UserError("a function needs `names` for its labels, and a model has its own")
        device = None if device is None else str(device)
        cfg = None if callable(model) or checkpoint or compile else detr_config(model, cfg_options)
        self.precision, int8_model = choose_precision(precision, cfg, device, track)
        self._without_torch = FunctionModel(model, names or ()) if callable(model) else int8_model
        self._names: Any = None if callable(model) else (model, checkpoint, cfg_options)
        self._settings: Any = dict(
            mode=mode,
            device="cpu" if int8_model else device,
            precision="fp32" if int8_model else self.precision,
            compile=compile,
        )

        loaded = self._loaded
        self.classes, self.policy = loaded.classes, loaded.policy
        self.mode = mode if loaded.uses_references or (track and self._live) else None
        self.every = default_every(loaded.uses_references) if every is None else every
        on_gpu = self._without_torch is None and self._torch.device.type == "cuda"
        self.batch_size = batch_size or (_GPU_BATCH_SIZE if on_gpu else 1)
        wanted = [classes] if isinstance(classes, str) else list(classes or ())
        self._labels = find_labels(wanted, self.classes) if wanted else None

    def __call__(
        self, source: Source, times: Iterable[float] | None = None
    ) -> Iterator[FrameResult]:
        """One result for each frame.

        Args:
            source: a video file, a folder of frames, an address, a camera's number, or images:
                (H, W, 3) uint8 BGR arrays or PIL images. In "video" mode a video detector reads
                all the images into temporary files first. Otherwise each result is given before
                the next image is read.
            times: each image's time in seconds. By default, images are 1/25 s apart.
        """
        frames = open_source(source, times)
        return (result.above(self.score_thr) for result in self.detect(frames))

    @property
    def model(self) -> Any:
        """The plain torch model. If you load other weights into it, later calls use them."""
        return self._torch.model

    @property
    def cfg(self) -> Any:
        return self._torch.cfg

    @property
    def predictor(self) -> Any:
        """What does the model's work in a ``VideoSession``."""
        return self._loaded.predictor

    @cached_property
    def _torch(self) -> TorchModel:
        if self._names is None:
            raise AttributeError("a function has no torch model and no config")
        from .torch_model import TorchModel

        return TorchModel(*self._names, **self._settings)

    @property
    def _loaded(self) -> TorchModel | Int8Model | FunctionModel:
        """The int8 graph holds the pretrained weights, so it gives way if ``model`` gets others."""
        if self._without_torch is None or ("_torch" in vars(self) and self._torch.has_new_weights):
            return self._torch
        return self._without_torch

    @property
    def looks_ahead(self) -> bool:
        return self.policy is not None and self.policy.method != "live"

    @cached_property
    def identity(self) -> dict[str, Any]:
        """The weights and all settings that affect the results, for telling runs apart."""
        names = ("mode", "score_thr", "precision", "track", "every")
        settings = {name: getattr(self, name) for name in names}
        kept = None if self._labels is None else sorted(self._labels.tolist())
        return dict(
            model=self._loaded.identity(), classes=list(self.classes), kept=kept, **settings
        )

    def prepare(self, image: np.ndarray) -> Any:
        """A BGR image after the test pipeline."""
        return self._loaded.prepare(image)

    def session(
        self, video: FrameSource | None = None, journal: Journal | None = None
    ) -> VideoSession:
        """A session to push one video's frames into. Its results are not filtered.

        Args:
            video: the file that the frames will come from. Looking ahead needs it.
        """
        references = None
        if self.policy is not None and self.looks_ahead:
            if video is None:
                raise UserError("a stream has no future frames to attend to: use --live")
            references = _SecondDecoder(self, video, self.policy)
        return VideoSession(
            self.predictor,
            self.classes,
            prepare=self.prepare,
            policy=self.policy,
            video=references,
            batch_size=1 if video is None else self.batch_size,
            tracker=self._new_tracker(),
            journal=journal,
        )

    def detect(
        self, frames: Iterable[Frame], start: int = 0, journal: Path | None = None
    ) -> Iterator[FrameResult]:
        """Like a call, for opened frames and with no threshold but the config's own.

        Args:
            start: give the results from this frame on. They are those of an unbroken run.
            journal: a file in which tracking saves the detector's results. A tracker must see the
                frames before ``start`` again, and with the stopped run's journal it needs no
                detector for them.
        """
        with ExitStack() as stack:
            if self.looks_ahead and not isinstance(frames, FrameSource | LiveSource):
                frames = stack.enter_context(spooled(frames))
            log = stack.enter_context(closing(Journal(journal))) if journal and self.track else None
            results = self._run(frames, 0 if self.track else start, log)
            if self._labels is not None:
                results = map(ClassFilter(self._labels, self.score_thr), results)
            yield from (result for result in results if result.frame >= start)

    def _run(
        self, frames: Iterable[Frame], start: int, journal: Journal | None
    ) -> Iterator[FrameResult]:
        video = frames if isinstance(frames, FrameSource) else None
        session, remaining = self.session(video, journal), iter(frames)
        for frame in islice(remaining, start):
            session.skip(frame)
        # A tracker skips most frames, and has the session prepare only the others.
        items = ((frame, None if self.track else self.prepare(frame.image)) for frame in remaining)
        # Only a file is read ahead. Elsewhere, somebody may be waiting for each frame's answer.
        for frame, prepared in items if video is None else read_ahead(items):
            yield from session.push(frame, prepared)
        yield from session.flush()

    def _new_tracker(self) -> Tracker | None:
        if not self.track:
            return None
        return Tracker(every=self.every, live=self._live, score_threshold=self.score_thr)


class _SecondDecoder:
    """Reads a file's references ahead of its key frames. They are asked for in time order."""

    def __init__(
        self, inferencer: VideoInferencer, source: FrameSource, policy: ReferenceFrameSampler
    ) -> None:
        self._prepare, self._length = inferencer.prepare, source.count()
        wanted = {p for key in range(self._length) for p in policy.references(self, key)}
        self._images = zip(sorted(wanted), source.pick(wanted), strict=False)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, position: int) -> FrameInput:
        for p, image in self._images:
            if p == position:
                return self._prepare(image)
        raise UserError(
            f"frame {position} is needed as a reference, but later ones were read first"
        )

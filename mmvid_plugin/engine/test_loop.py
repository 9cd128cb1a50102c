"""mmengine's validation and test loops, which run each video through a ``VideoSession``.

The session's modules are imported where they are used. Importing one of them sets off registration,
which imports this file.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import torch
from mmdet.models.utils import samplelist_boxtype2tensor
from mmdet.registry import LOOPS
from mmdet.structures import DetDataSample
from mmengine.dataset import ConcatDataset
from mmengine.model import BaseTTAModel
from mmengine.runner import Runner, TestLoop, ValLoop
from mmengine.structures import InstanceData

from ..data.datasets.video_dataset import VideoDetDataset, VideoView
from ..models.utils import without_wrapper
from ..tracking.link import DEFAULT_FPS
from ..tracking.tracker import Tracker
from ..video.frames import Frame, FrameInput
from ..video.reading import read_image
from ..video.result import FrameResult

if TYPE_CHECKING:
    from ..video.session import VideoSession


class _DatasetVideo:
    """One video of a dataset, from which a session reads references."""

    def __init__(self, dataset: VideoDetDataset, video: VideoView) -> None:
        self._dataset, self._video = dataset, video

    def __len__(self) -> int:
        return len(self._video)

    def __getitem__(self, position: int) -> FrameInput:
        return FrameInput.of(self._dataset.prepare_frame(self._video, position))


class _SessionLoop:
    """What the two loops share. Other data sets than ours, and --tta, take mmengine's own step.

    Args:
        mode: "video", "live" or "still", as in ``VideoInferencer``.
        precision: as in ``VideoInferencer``.
        track: link and fuse the boxes, as ``mmvid track`` does. The dataset should then have
            ``with_unlabeled=True``.
        every: with ``track``, run the detector on every Nth frame, or choose them with "auto".
            The default is as in ``VideoInferencer``.
        fps: how many steps of ``frame_id`` make a second.
    """

    stage: str
    runner: Runner
    dataloader: Any
    evaluator: Any

    def __init__(
        self,
        *args: Any,
        mode: str = "video",
        precision: str = "auto",
        track: bool = False,
        every: int | str | None = None,
        fps: float = DEFAULT_FPS,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.mode, self.precision = mode, "fp16" if kwargs.get("fp16") else precision
        self.track, self.every, self.fps = track, every, fps

    def run(self) -> dict:
        self._batches: Iterator[list[int]] = iter(self.dataloader.batch_sampler)
        self._predictor: Any = None
        self._session: VideoSession | None = None
        self._video: tuple[VideoDetDataset, int] | None = None  # its dataset and first frame
        self._samples: dict[int, DetDataSample] = {}  # those whose results are still to come
        try:
            return super().run()  # type: ignore[misc]
        finally:
            self._predictor = self._session = None

    def run_iter(self, idx: int, data_batch: dict) -> None:
        items = [_find_item(self.dataloader.dataset, index) for index in next(self._batches)]
        ours = all(isinstance(dataset, VideoDetDataset) for dataset, _ in items)
        if not ours or isinstance(self._model, BaseTTAModel):
            super().run_iter(idx, data_batch)  # type: ignore[misc]
            return
        self.runner.call_hook(f"before_{self.stage}_iter", batch_idx=idx, data_batch=data_batch)
        outputs = []
        for (dataset, index), prepared in zip(items, _frames_of(data_batch), strict=True):
            video, position = dataset.locate(index)
            if self._session is None or self._video != (dataset, video.start):
                outputs += self._finish_video()
                self._session, self._video = self._start(dataset, video), (dataset, video.start)
            self._samples[position] = prepared.sample
            info = video[position] if self.track else dict(frame_id=position)
            image: Any = read_image(info["img_path"]) if self.track else None
            frame = Frame(image, info["frame_id"] / self.fps)
            outputs += map(self._as_sample, self._session.push(frame, prepared, position))
        if idx == len(self.dataloader) - 1:
            outputs += self._finish_video()
        self.evaluator.process(data_samples=outputs, data_batch=data_batch)
        self.runner.call_hook(
            f"after_{self.stage}_iter", batch_idx=idx, data_batch=data_batch, outputs=outputs
        )

    @property
    def _model(self) -> Any:
        return without_wrapper(self.runner.model)

    def _start(self, dataset: VideoDetDataset, video: VideoView) -> VideoSession:
        from ..video.precision import choose_precision
        from ..video.predictor import Predictor
        from ..video.references import reference_policy
        from ..video.session import VideoSession, default_every

        if self._predictor is None:  # only now, after any hook that swaps the weights
            device = next(self._model.parameters()).device
            cfg = self.runner.cfg if self.stage == "test" else None  # training changes the weights
            precision, int8 = choose_precision(self.precision, cfg, str(device), self.track)
            self._predictor = int8 or Predictor(self._model, device, precision)
        every = default_every(self._predictor.uses_references) if self.every is None else self.every
        return VideoSession(
            self._predictor,
            dataset.metainfo["classes"],
            policy=reference_policy(self._predictor, dataset.pipeline.transforms, self.mode),
            video=_DatasetVideo(dataset, video),
            batch_size=self.dataloader.batch_sampler.batch_size,
            tracker=Tracker(every=every, live=self.mode == "live") if self.track else None,
        )

    def _finish_video(self) -> list[DetDataSample]:
        return list(map(self._as_sample, self._session.flush())) if self._session else []

    def _as_sample(self, result: FrameResult) -> DetDataSample:
        sample = self._samples.pop(result.frame)
        fields = dict(labels=result.labels, scores=result.scores, bboxes=result.boxes)
        if result.tracks is not None:
            fields["instances_ids"] = result.tracks
        sample.pred_instances = InstanceData(**{k: torch.from_numpy(v) for k, v in fields.items()})
        samplelist_boxtype2tensor([sample])  # its true boxes, as a detector's own predict does
        return sample


@LOOPS.register_module()
class VideoValLoop(_SessionLoop, ValLoop):
    """``ValLoop`` for any detector on video. It gives the same boxes as ``mmvid infer``."""

    stage = "val"


@LOOPS.register_module()
class VideoTestLoop(_SessionLoop, TestLoop):
    """``TestLoop`` for any detector on video. It gives the same boxes as ``mmvid infer``."""

    stage = "test"


def _find_item(dataset: Any, index: int) -> tuple[Any, int]:
    """The dataset that holds an item, and the item's index in it."""
    if isinstance(dataset, ConcatDataset):
        part, index = dataset._get_ori_dataset_idx(index)
        return _find_item(dataset.datasets[part], index)
    return dataset, index


def _frames_of(batch: dict) -> list[FrameInput]:
    """A batch of clips is collated with the frames outermost, so its key frames come first."""
    images, samples = batch["inputs"], batch["data_samples"]
    if isinstance(images[0], list | tuple):
        images, samples = images[0], samples[0]
    return list(map(FrameInput, images, samples))

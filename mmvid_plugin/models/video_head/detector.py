"""A pretrained still detector with a video head on top."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any, NamedTuple

import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine import ConfigDict
from mmengine.structures import InstanceData
from torch import Tensor, nn

from ...data.class_names import name_indices
from ...data.coco_classes import synonyms
from ..base import VideoDetector
from ..candidates import Candidates, select_detections
from ..utils import full_precision
from .head import NEW_CLASS, Reference, Still
from .inputs import Frames, describe_frame, stack_frames


class FrameAnswers(NamedTuple):
    """What ``encode`` keeps of a frame: the head's answers without attention, and its metainfo."""

    still: Still
    meta: dict


@MODELS.register_module()
class VideoHeadDetector(VideoDetector):
    """Teaches a pretrained detector new classes and boxes, and lets it look at other frames.

    A class that the detector knows by name starts with the detector's own scores and boxes.

    Args:
        detector: an adapter, such as ``HuggingFaceCandidates``. It has ``candidates``, ``loss``,
            ``classes``, ``feature_channels`` and a ``data_preprocessor`` that takes clips.
        classes: the names of the classes to learn.
        video_head: a ``CandidateHead``, without the sizes that follow from the other arguments.
        frozen: train only the head. Otherwise the detector trains too, by its own loss, and each
            new class takes over the output of a class that is not needed.
        num_candidates: how many of the detector's best guesses the head gets for a frame.
        test_cfg: the options of ``select_detections``.
    """

    def __init__(
        self,
        *,
        detector: dict,
        classes: Sequence[str],
        video_head: dict,
        frozen: bool = True,
        num_candidates: int = 100,
        test_cfg: dict | None = None,
    ) -> None:
        adapter = MODELS.build(detector)
        super().__init__(data_preprocessor=adapter.data_preprocessor)
        self.detector: Any = adapter
        self.frozen, self.num_candidates, self.test_cfg = frozen, num_candidates, test_cfg or {}
        columns = known_columns(classes, adapter.classes)
        sizes = dict(
            columns=columns if frozen else _borrow_columns(columns, len(adapter.classes)),
            feature_channels=adapter.feature_channels,
            detector_classes=len(adapter.classes),
        )
        self.video_head = MODELS.build(video_head, default_args=sizes)
        if frozen:
            adapter.requires_grad_(False)
        self.train()

    @property
    def bbox_head(self) -> nn.Module:
        """Where mmdet's tools look for ``num_classes``."""
        return self.video_head

    @property
    def uses_references(self) -> bool:
        return self.video_head.attention is not None

    def train(self, mode: bool = True) -> "VideoHeadDetector":
        """Batch norms keep their statistics: a few frames of one video would spoil them."""
        super().train(mode)
        self.detector.train(mode and not self.frozen)
        for module in self.detector.modules():
            if isinstance(module, nn.modules.batchnorm._BatchNorm):
                module.eval()
        return self

    def extract_feat(
        self, batch_inputs: Tensor, metas: Sequence[dict] | None = None
    ) -> list[Frames]:
        """What the head needs of each frame. ``LoadCandidates`` may have brought it already."""
        metas = metas or [dict(img_shape=batch_inputs.shape[2:])] * len(batch_inputs)
        if "candidates" in metas[0]:
            stored = (meta["candidates"] for meta in metas)
            return [Frames(**{k: v.to(batch_inputs.device) for k, v in s.items()}) for s in stored]
        found = self.detector.candidates(batch_inputs, metas)
        with full_precision(batch_inputs):
            return [
                describe_frame(best_candidates(own, self.num_candidates), image, meta["img_shape"])
                for own, image, meta in zip(found, batch_inputs, metas, strict=True)
            ]

    def loss(self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample]) -> dict:
        """The input is clips whose frames are all labelled."""
        if not self.frozen:
            self.detector.eval()  # the head learns from the candidates that it will get later
        with torch.no_grad():
            frames = self.extract_feat(batch_inputs, [s.metainfo for s in batch_data_samples])
        with full_precision(batch_inputs):
            losses = self.video_head.loss(stack_frames(frames), batch_data_samples)
        if not self.frozen:
            self.train(self.training)
            own = self.detector.loss(batch_inputs, list(map(self._relabel, batch_data_samples)))
            losses |= {f"detector.{name}": value for name, value in own.items()}
        return losses

    def encode(self, images: Tensor, metas: Sequence[dict]) -> list[FrameAnswers]:
        frames = stack_frames(self.extract_feat(images, metas))
        with full_precision(images):
            stills = self.video_head(frames).frames()
        # A stored frame comes without its image, so its size is the stored one.
        return [
            FrameAnswers(still, dict(meta, img_shape=meta.get("stored_shape", meta["img_shape"])))
            for still, meta in zip(stills, metas, strict=True)
        ]

    def as_reference(self, state: FrameAnswers) -> Reference:
        with full_precision(state.still.boxes):
            return self.video_head.as_reference(state.still)

    def final_candidates(self, key: Still, references: Sequence[Reference]) -> Candidates:
        """All of ``detect`` but NMS. No shape in it depends on the data."""
        logits = self.video_head.classify(key, references)
        return Candidates(key.boxes, logits, self.video_head.appearance(key), key.valid)

    def detect(self, key: FrameAnswers, references: Sequence[Reference]) -> InstanceData:
        with full_precision(key.still.boxes):
            found = self.final_candidates(key.still, references)
            return select_detections(found, key.meta, **self.test_cfg)

    def _forward(self, batch_inputs: Tensor, batch_data_samples: Any = None) -> Still:
        return self.video_head(stack_frames(self.extract_feat(batch_inputs)))

    def _relabel(self, sample: DetDataSample) -> DetDataSample:
        """The same frame, labelled by the wrapped detector's classes."""
        objects = sample.gt_instances
        labels = self.video_head.columns[objects.labels]
        return sample.new(gt_instances=InstanceData(bboxes=objects.bboxes, labels=labels))

    @staticmethod
    def set_classes(cfg: ConfigDict, classes: Sequence[str]) -> None:
        cfg["classes"] = tuple(classes)

    @staticmethod
    def get_classes(cfg: ConfigDict) -> tuple[str, ...]:
        return tuple(cfg.get("classes", ()))


def known_columns(classes: Sequence[str], detector_classes: Sequence[str]) -> list[int]:
    """The detector's class for each name, under any usual spelling, or ``NEW_CLASS``."""
    renamed = synonyms(detector_classes, classes)
    return name_indices(classes, [renamed.get(name, name) for name in detector_classes]).tolist()


def _borrow_columns(columns: Sequence[int], count: int) -> list[int]:
    """Give new classes the unused columns. If those run out they share, and the head decides."""
    unused = cycle([column for column in range(count) if column not in columns] or range(count))
    return [next(unused) if column == NEW_CLASS else column for column in columns]


def best_candidates(candidates: Candidates, count: int) -> Candidates:
    best = candidates.logits.amax(1).masked_fill(~candidates.valid, -torch.inf)
    rows = best.topk(min(count, len(best))).indices
    return Candidates(*(field[rows] for field in candidates))

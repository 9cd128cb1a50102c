"""``Candidates`` from mmdet's own detectors, one adapter for each family.

B counts frames, A a dense head's anchors over all levels, K the candidates, C the classes and D
the width of the features.
"""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import bbox2roi, bbox_cxcywh_to_xyxy
from mmengine import ConfigDict
from mmengine.model import BaseModule
from mmengine.runner import load_checkpoint
from torch import Tensor, nn
from torchvision.ops import box_iou

from ...compat.float32_heads import decode_in_float32
from ...data.coco_classes import COCO
from ...utils.errors import UserError
from ..base import VideoDetector
from ..candidates import Candidates, softmax_log_odds
from ..utils import anchor_rows, full_precision, refuse_foreign_weights


class MMDetCandidates(BaseModule):
    """Base class.

    Args:
        detector: the config of one of mmdet's detectors.
        pretrained: its checkpoint, as a file or an address. It is read only when training starts.
        classes: the names of its classes. By default, COCO's.
    """

    def __init__(
        self, *, detector: dict, pretrained: str | None = None, classes: Sequence[str] = COCO
    ) -> None:
        super().__init__()
        cfg = ConfigDict(detector)
        if (count := VideoDetector.get_classes(cfg)) != len(classes):
            raise UserError(f"the detector has {count} classes, but `classes` names {len(classes)}")
        self.detector: Any = MODELS.build(cfg)
        self.pretrained, self.classes = pretrained, tuple(classes)
        for_clips = dict(type="ClipDataPreprocessor", batch_augments=None)
        self.data_preprocessor = MODELS.build(dict(cfg.get("data_preprocessor") or {}, **for_clips))
        decode_in_float32(self.detector)
        refuse_foreign_weights(self.detector)

    def init_weights(self) -> None:
        if self.pretrained:
            load_checkpoint(self.detector, self.pretrained, map_location="cpu", logger="current")
        else:
            self.detector.init_weights()

    @property
    @abstractmethod
    def feature_channels(self) -> int: ...

    @abstractmethod
    def candidates(self, images: Tensor, metas: Sequence[dict]) -> list[Candidates]:
        """The same number for each frame."""

    def loss(self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample]) -> dict:
        return self.detector.loss(batch_inputs, batch_data_samples)


@MODELS.register_module()
class QueryCandidates(MMDetCandidates):
    """DINO and Deformable DETR: the queries of the last decoder layer."""

    @property
    def feature_channels(self) -> int:
        return self.detector.bbox_head.embed_dims

    def candidates(self, images: Tensor, metas: Sequence[dict]) -> list[Candidates]:
        maps = self.detector.extract_feat(images)
        decoded = self.detector.forward_transformer(maps, _samples(images, metas))
        features = decoded["hidden_states"]
        logits, shares = self.detector.bbox_head(features, decoded["references"])
        sizes = images.new_tensor([meta["img_shape"][::-1] for meta in metas]).repeat(1, 2)
        boxes = bbox_cxcywh_to_xyxy(shares[-1].float()) * sizes[:, None]
        return _all_valid(boxes, logits[-1], features[-1])


class DenseCandidates(MMDetCandidates):
    """Base class for heads that score every anchor.

    Neighbouring anchors give nearly the same box, and would fill the head's places with copies of
    the clearest object. So a copy of a better box is marked as not valid.

    Args:
        pool: how many of the best anchors are considered.
        copy_iou: a box that overlaps a better one of its class by more is a copy.
    """

    def __init__(self, *, pool: int = 750, copy_iou: float = 0.75, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.pool, self.copy_iou = pool, copy_iou

    @property
    @abstractmethod
    def class_layers(self) -> list[nn.Module]:
        """The last convolution of the class branch, once for each that the head has."""

    @property
    def feature_channels(self) -> int:
        return self.detector.bbox_head.feat_channels

    def decode(self, outputs: Sequence[Sequence[Tensor]]) -> tuple[Tensor, Tensor]:
        """The (B, A, 4) boxes and (B, A, C) logits, from the head's outputs for each level."""
        head = self.detector.bbox_head
        deltas = anchor_rows(outputs[1], 4)
        priors = self._priors(outputs[0])
        boxes = torch.stack([head.bbox_coder.decode(priors, frame) for frame in deltas])
        return boxes, anchor_rows(outputs[0], len(self.classes))

    def candidates(self, images: Tensor, metas: Sequence[dict]) -> list[Candidates]:
        maps = self.detector.extract_feat(images)
        with _inputs_of(self.class_layers) as class_maps:
            outputs = self.detector.bbox_head(maps)
        with full_precision(images):
            boxes, logits = self.decode([[level.float() for level in part] for part in outputs])
            features = anchor_rows(class_maps, self.feature_channels).float()
            return list(map(self._best, boxes, logits, features))

    def _best(self, boxes: Tensor, logits: Tensor, features: Tensor) -> Candidates:
        best, labels = logits.max(1)
        rows = best.topk(min(self.pool, len(best))).indices
        boxes, labels = boxes[rows], labels[rows]
        repeats = (box_iou(boxes, boxes) > self.copy_iou) & (labels[:, None] == labels)
        is_copy = repeats.float().triu(1).amax(0) > 0
        places = rows // (len(logits) // len(features))  # the anchors of a place share features
        return Candidates(boxes, logits[rows], features[places], ~is_copy)

    def _priors(self, maps: Sequence[Tensor], **options: Any) -> Tensor:
        sizes = [level.shape[2:] for level in maps]
        generator = self.detector.bbox_head.prior_generator
        return torch.cat(generator.grid_priors(sizes, device=maps[0].device, **options))


@MODELS.register_module()
class RetinaNetCandidates(DenseCandidates):
    @property
    def class_layers(self) -> list[nn.Module]:
        return [self.detector.bbox_head.retina_cls]


@MODELS.register_module()
class RTMDetCandidates(DenseCandidates):
    @property
    def class_layers(self) -> list[nn.Module]:
        return list(self.detector.bbox_head.rtm_cls)


@MODELS.register_module()
class YOLOXCandidates(DenseCandidates):
    """A class's score is its own times the anchor's objectness."""

    @property
    def class_layers(self) -> list[nn.Module]:
        return list(self.detector.bbox_head.multi_level_conv_cls)

    def decode(self, outputs: Sequence[Sequence[Tensor]]) -> tuple[Tensor, Tensor]:
        classes, deltas, objectness = map(anchor_rows, outputs, (len(self.classes), 4, 1))
        priors = self._priors(outputs[0], with_stride=True)
        boxes = self.detector.bbox_head._bbox_decode(priors, deltas)
        return boxes, torch.logit(classes.sigmoid() * objectness.sigmoid(), 1e-7)


@MODELS.register_module()
class RoICandidates(MMDetCandidates):
    """Faster R-CNN: each proposal, with the box of its best class."""

    @property
    def feature_channels(self) -> int:
        return self.detector.roi_head.bbox_head.cls_last_dim

    def candidates(self, images: Tensor, metas: Sequence[dict]) -> list[Candidates]:
        maps, roi_head = self.detector.extract_feat(images), self.detector.roi_head
        proposals = self.detector.rpn_head.predict(maps, _samples(images, metas), rescale=False)
        count = self.detector.test_cfg.rpn.max_per_img
        rois = bbox2roi([F.pad(p.bboxes, (0, 0, 0, count - len(p))) for p in proposals])
        valid = torch.stack([torch.arange(count, device=rois.device) < len(p) for p in proposals])
        with _inputs_of([roi_head.bbox_head.fc_cls]) as features:
            outputs = roi_head._bbox_forward(maps, rois)
        with full_precision(images):
            logits = softmax_log_odds(outputs["cls_score"].float())[:, :-1]
            deltas = outputs["bbox_pred"].float().unflatten(1, (-1, 4))
            own = logits.argmax(1).clamp(max=deltas.shape[1] - 1)  # all classes may share one box
            deltas = deltas[torch.arange(len(own)), own]
            boxes = roi_head.bbox_head.bbox_coder.decode(rois[:, 1:], deltas)
        fields = (field.split(count) for field in (boxes, logits, features[0].float()))
        return list(map(Candidates, *fields, valid))


# The adapter for each of mmdet's detectors, by the name that its config gives it.
ADAPTERS = dict(
    DINO="QueryCandidates",
    DeformableDETR="QueryCandidates",
    RetinaNet="RetinaNetCandidates",
    RTMDet="RTMDetCandidates",
    YOLOX="YOLOXCandidates",
    FasterRCNN="RoICandidates",
)


@contextmanager
def _inputs_of(layers: Iterable[nn.Module]) -> Iterator[list[Tensor]]:
    """Yield a list that gets the input of each call of one of the layers."""
    inputs: list[Tensor] = []
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(lambda _, x: inputs.append(x[0])))
        yield inputs


def _samples(images: Tensor, metas: Sequence[dict]) -> list[DetDataSample]:
    shape = tuple(images.shape[2:])
    return [DetDataSample(metainfo=dict(meta, batch_input_shape=shape)) for meta in metas]


def _all_valid(boxes: Tensor, logits: Tensor, features: Tensor) -> list[Candidates]:
    valid = logits.new_ones(logits.shape[:2], dtype=torch.bool)
    return list(map(Candidates, boxes, logits.float(), features.float(), valid))

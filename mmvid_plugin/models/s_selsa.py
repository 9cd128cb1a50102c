import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from mmdet.models import TwoStageDetector
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData
from torch import Tensor

from ..utils.errors import UserError
from .base import VideoDetector
from .drconv import unpadded_sizes
from .layers import with_early_stop
from .selsa_roi_head import Embedding, Reference
from .utils import full_precision, refuse_foreign_weights, single_frames

_MMTRACKING_LAYERS = dict(fc_embed="query", ref_fc_embed="key", ref_fc="value", fc="output")


def _levels(features: Sequence[Tensor], chosen: Sequence[int] | None) -> Sequence[Tensor]:
    return features if chosen is None else [features[i] for i in chosen]


class Proposals(NamedTuple):
    """One frame's state: its N best proposals."""

    boxes: Tensor  # (N, 4) in input pixels, best first
    embedding: Embedding
    meta: dict


@MODELS.register_module()
class SSELSA(VideoDetector, TwoStageDetector):
    """Faster R-CNN whose proposals attend to those of other frames of the video.

    From "Improved Feature Extraction and Similarity Algorithm for Video Object Detection". It loads
    mmdet's Faster R-CNN checkpoints and MMTracking's SELSA checkpoints as they are.
    ``test_cfg.aggregate=False`` turns aggregation off at test time.

    Args:
        rpn_levels: the feature maps that proposals come from. By default, all.
        roi_levels: likewise for the RoI features.
    """

    views = ("attention",)

    def __init__(
        self,
        *,
        rpn_levels: Sequence[int] | None = None,
        roi_levels: Sequence[int] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.rpn_levels, self.roi_levels = rpn_levels, roi_levels
        refuse_foreign_weights(self)
        refuse_foreign_weights(self.backbone)
        self.to(memory_format=torch.channels_last)

    @property
    def uses_references(self) -> bool:
        return bool(self.roi_head.aggregators) and self.test_cfg.get("aggregate", True)

    def extract_feat(
        self, batch_inputs: Tensor, metas: Sequence[dict] | None = None
    ) -> tuple[Tensor, ...]:
        """With ``metas``, DRConv layers leave the batch's padding out of their pooling."""
        images = batch_inputs.contiguous(memory_format=torch.channels_last)
        with unpadded_sizes([meta["img_shape"] for meta in metas or ()], images.shape):
            return super().extract_feat(images)

    def loss(self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample]) -> dict:
        """The input is B clips of T frames, key frames first. Only key frames need labels."""
        length = batch_data_samples[0].get("clip_length", 1)
        if (length > 1) != bool(self.roi_head.aggregators):
            raise UserError(
                f"the training clips have {length} frames, but roi_head.aggregate is "
                f"{length == 1}: aggregation needs reference frames, and a still detector none"
            )
        clips = len(batch_data_samples) // length
        keys, metas = batch_data_samples[:clips], [s.metainfo for s in batch_data_samples]
        features = self.extract_feat(batch_inputs, metas)
        losses, proposals = self._rpn_loss([level[:clips] for level in features], keys)
        if length > 1:
            with torch.no_grad():
                outputs = self._rpn_outputs([level[clips:] for level in features])
            proposals += self._proposals(outputs, metas[clips:])
        maps = self._roi_maps(features)
        return losses | self.roi_head.loss(maps, proposals, keys, batch_data_samples[clips:])

    def encode(self, images: Tensor, metas: Sequence[dict]) -> list[Proposals]:
        """Frames go through one at a time, without the padding that a batch gave them.

        Memory therefore stays flat, and no frame's result depends on the others' sizes.
        """
        return [
            self._embed_proposals(self.extract_feat(image, [meta]), meta)
            for image, meta in single_frames(images, metas)
        ]

    def as_reference(self, state: Proposals) -> Reference:
        return self.roi_head.as_reference(state.embedding)

    def detect(self, key: Proposals, references: Sequence[Reference]) -> InstanceData:
        """As in MMTracking, the key frame's own proposals are added to the references."""
        references = [self.as_reference(key), *references] if references else []
        return self.roi_head.detect(key.boxes, key.embedding, references, key.meta)

    def _embed_proposals(self, features: Sequence[Tensor], meta: dict) -> Proposals:
        """One frame's state, from its feature maps."""
        boxes = self._proposals(self._rpn_outputs(features), [meta])[0].bboxes
        (embedding,) = self.roi_head.embed(self._roi_maps(features), [boxes])
        return Proposals(boxes, embedding, meta)

    def _rpn_loss(
        self, features: Sequence[Tensor], samples: Sequence[DetDataSample]
    ) -> tuple[dict, list[InstanceData]]:
        """The RPN's losses on labelled frames, and the proposals that the RoI head trains on."""
        outputs, metas = self._rpn_outputs(features), [sample.metainfo for sample in samples]
        objects = [sample.gt_instances for sample in samples]
        one_class = [InstanceData(bboxes=o.bboxes, labels=o.labels * 0) for o in objects]
        ignored = [sample.get("ignored_instances") for sample in samples]
        with full_precision(features[0]):
            losses = self.rpn_head.loss_by_feat(*outputs, one_class, metas, ignored)
        return losses, self._proposals(outputs, metas, self.train_cfg.get("rpn_proposal"))

    def _roi_maps(self, features: Sequence[Tensor]) -> Sequence[Tensor]:
        return _levels(features, self.roi_levels)

    def _rpn_outputs(self, features: Sequence[Tensor]) -> list[list[Tensor]]:
        """The RPN's scores and deltas in float32. mmdet builds its boxes in the same type."""
        outputs = self.rpn_head(_levels(features, self.rpn_levels))
        return [[level.float() for level in output] for output in outputs]

    def _proposals(
        self, outputs: list[list[Tensor]], metas: list[dict], cfg: dict | None = None
    ) -> list[InstanceData]:
        with full_precision(outputs[0][0]):
            return self.rpn_head.predict_by_feat(
                *outputs, batch_img_metas=metas, cfg=with_early_stop(cfg or self.test_cfg.rpn)
            )

    def _load_from_state_dict(self, weights: dict[str, Tensor], prefix: str, *args: Any) -> None:
        """Rename MMTracking's weights: it has a prefix, and the attention inside the box head."""
        for key in [key for key in weights if key.startswith(f"{prefix}detector.")]:
            name = re.sub(
                r"bbox_head\.aggregator\.(\d+)\.(\w+)",
                lambda found: (
                    f"aggregators.{found[1]}.{_MMTRACKING_LAYERS.get(found[2], found[2])}"
                ),
                key.removeprefix(f"{prefix}detector."),
            )
            weights[prefix + name] = weights.pop(key)
        super()._load_from_state_dict(weights, prefix, *args)

"""SELSA's RoI head with Temporal RoI Align.

From "Temporal ROI Align for Video Object Recognition" (Gong et al., 2021).
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from mmcv.cnn import ConvModule
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox2roi
from torch import Tensor

from ..ops.temporal_roi_align import most_similar_features, temporal_attention
from .selsa_roi_head import SSELSARoIHead
from .utils import full_precision

# A CPU matches this many bins at a time, so that their similarities stay in its cache.
_CPU_BINS = 1024


class TemporalEmbedding(NamedTuple):
    """SELSA's ``Embedding``, and what is needed to pool the frame's RoIs again."""

    x: Tensor
    statistics: Any
    maps: list[Tensor]  # (1, C, H, W) float32, for each level that RoIs are pooled from
    boxes: Tensor  # (N, 4) in input pixels


class TemporalReference(NamedTuple):
    """SELSA's ``Reference``, and the frame's coarsest feature map."""

    keys: list[Tensor]
    values: list[Tensor]
    statistics: Any
    features: Tensor  # (H, W, C)
    unit_features: Tensor  # the same, with each cell scaled to length 1


@MODELS.register_module()
class TemporalRoIHead(SSELSARoIHead):
    """Before SELSA's attention, each bin of a key frame's RoI is mixed with its best matches.

    The matches are searched for over each reference's whole feature map. The references' own RoIs
    are pooled as usual, so each reference is still encoded once.

    Args:
        num_points: how many of the most similar cells each reference gives to a bin.
        num_temporal_heads: of the attention that weighs the frames.
    """

    def __init__(self, *, num_points: int = 2, num_temporal_heads: int = 4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        channels = self.bbox_roi_extractor.out_channels
        if num_points < 1 or num_temporal_heads < 1 or channels % num_temporal_heads:
            raise ValueError(
                f"num_points must be at least 1 and num_temporal_heads must divide the {channels} "
                f"channels, got {num_points} and {num_temporal_heads}"
            )
        self.num_points, self.num_temporal_heads = num_points, num_temporal_heads
        if self.aggregators:  # MMTracking's checkpoints have this layer under this name
            self.bbox_roi_extractor.embed_network = ConvModule(
                channels, channels, 3, padding=1, act_cfg=None
            )

    def embed(self, features: Sequence[Tensor], boxes: Sequence[Tensor]) -> list[Any]:
        maps = [level.float() for level in features[: self.bbox_roi_extractor.num_inputs]]
        return [
            TemporalEmbedding(e.x, e.statistics, [level[i, None] for level in maps], boxes[i])
            for i, e in enumerate(super().embed(maps, boxes))
        ]

    def as_reference(self, embedding: Any) -> Any:
        selsa = super().as_reference(embedding)
        features = embedding.maps[-1][0].permute(1, 2, 0).contiguous()
        return TemporalReference(
            selsa.keys, selsa.values, selsa.statistics, features, F.normalize(features, dim=-1)
        )

    def classify(
        self, embedding: Any, references: Sequence[Any], *args: Any
    ) -> tuple[Tensor, Tensor]:
        if references:
            with full_precision(embedding.boxes):
                pooled = self.bbox_roi_extractor(embedding.maps, bbox2roi([embedding.boxes]))
            step = _CPU_BINS // pooled.shape[2:].numel() if pooled.is_cpu else len(pooled)
            aligned = torch.cat([self._align(r, references) for r in pooled.split(max(step, 1))])
            embedding = embedding._replace(x=self.bbox_head.shared_fcs[0](aligned.flatten(1)))
        return super().classify(embedding, references, *args)

    def _align(self, pooled: Tensor, references: Sequence[TemporalReference]) -> Tensor:
        """Mix the key frame's (N, C, h, w) RoI features with their matches in the references."""
        own = pooled.permute(0, 2, 3, 1).contiguous()
        unit = F.normalize(own, dim=-1)
        matches = [
            most_similar_features(unit, r.features, r.unit_features, self.num_points)
            for r in references
        ]
        rois = torch.stack([own, *matches])
        embedded = self.bbox_roi_extractor.embed_network(rois.flatten(0, 1).permute(0, 3, 1, 2))
        embedded = embedded.permute(0, 2, 3, 1).reshape(rois.shape)
        return temporal_attention(rois, embedded, self.num_temporal_heads).permute(0, 3, 1, 2)

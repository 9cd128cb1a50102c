from collections.abc import Sequence

import torch
from mmdet.registry import MODELS
from mmengine.structures import InstanceData
from torch import Tensor, nn

from ..data.annotations import NO_TRACK
from ..ops import correlation as ops
from .utils import full_precision, padded


@MODELS.register_module()
class CorrelationLoss(nn.Module):
    """Eq. 9: keeps an object's features alike, and findable, from one frame to the next.

    Args:
        center_weight: weight of the centre-value term, Eq. 10.
        coordinate_weight: weight of the coordinate term, Eq. 11.
        distance: "cosine", or "squared" for the mean squared difference per channel.
        temperature: of the softmax that stands in for the argmax of Eq. 12.
        template_size: side of the window that is searched for in the next frame.
    """

    def __init__(
        self,
        *,
        center_weight: float = 1.0,
        coordinate_weight: float = 1.0,
        distance: str = "cosine",
        temperature: float = 0.1,
        template_size: int = 3,
    ) -> None:
        super().__init__()
        if distance not in ("cosine", "squared"):
            raise ValueError(f"distance must be 'cosine' or 'squared', got {distance!r}")
        if template_size % 2 != 1 or temperature <= 0:
            raise ValueError(
                f"template_size must be odd and temperature positive, "
                f"got {template_size} and {temperature}"
            )
        self.center_weight = center_weight
        self.coordinate_weight = coordinate_weight
        self.distance = distance
        self.temperature = temperature
        self.template_size = template_size

    def forward(
        self,
        features: Sequence[Tensor],
        anchors: Sequence[Tensor],
        instances: Sequence[InstanceData],
    ) -> dict[str, Tensor]:
        """Compare the frames of B pairs. Frame b is paired with frame B + b.

        Args:
            features: per level, (2B, C, H, W).
            anchors: per level, (H * W * anchors per cell, 4).
            instances: per frame, ``bboxes`` in input pixels, ``labels`` and ``instances_ids``.

        Returns:
            Means over the objects found in both frames, or 0 if there is none: the two losses and,
            for the log, Eq. 13's ``feature_distance``, the ``cosine_distance``, the paper's hard
            ``tracking_error``, and ``level_changes``. ``tracks`` is the number of those objects.
        """
        boxes, next_boxes = padded(instances, "bboxes", 0).chunk(2)
        labels, next_labels = padded(instances, "labels", 0).chunk(2)
        tracks, next_tracks = padded(instances, "instances_ids", NO_TRACK).chunk(2)
        found, partners = ops.match_tracks(tracks, labels, next_tracks, next_labels)
        boxes = torch.cat([boxes, next_boxes.gather(1, partners[..., None].expand(-1, -1, 4))])

        # Every object is measured on every level and one is then chosen, so that no shape depends
        # on the data. That costs little beside the backbone.
        with full_precision(boxes):
            levels, cells = ops.assign_levels(boxes, features, anchors)
            terms = [self._level_terms(f.float(), c) for f, c in zip(features, cells, strict=True)]

        # Levels differ in channels and grid, so the first frame's best level serves both frames.
        level, next_level = levels.chunk(2)
        values = {
            name: torch.stack([t[name] for t in terms]).gather(0, level[None])[0]
            for name in terms[0]
        }
        values["level_changes"] = (level != next_level).float()
        count = found.sum()
        means = {name: (value * found).sum() / count.clamp(min=1) for name, value in values.items()}
        return dict(means, tracks=count.float())

    def _level_terms(self, maps: Tensor, cells: Tensor) -> dict[str, Tensor]:
        """(2B, C, H, W) maps and the objects' (2B, K) cells -> each term as (B, K)."""
        (maps, next_maps), (cells, next_cells) = maps.chunk(2), cells.chunk(2)
        first = ops.windows_at(maps, cells, 1)[..., 0, 0]
        second = ops.windows_at(next_maps, next_cells, 1)[..., 0, 0]
        cosine = ops.cosine_distance(first, second)
        center = cosine if self.distance == "cosine" else (first - second).square().mean(-1)
        responses = ops.response_maps(ops.windows_at(maps, cells, self.template_size), next_maps)
        expected, hard = ops.coordinate_errors(responses, next_cells, self.temperature)
        return dict(
            loss_center=self.center_weight * center,
            loss_coordinate=self.coordinate_weight * expected,
            feature_distance=(first - second).detach().abs().mean(-1),
            cosine_distance=cosine.detach(),
            tracking_error=hard,
        )

"""Faster R-CNN's proposals and RoI pooling. mmdet's own forms branch on the number of boxes."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmengine import ConfigDict
from torch import Tensor
from torchvision.ops import roi_align

from ..models.utils import anchor_rows
from ..utils.errors import UserError
from .formulas import anchors_of, batched_nms, best_rows, decode


def proposals(
    head: Any, logits: list[Tensor], deltas: list[Tensor], cfg: ConfigDict, meta: dict
) -> Tensor:
    """(N, 4), best first, as ``RPNHead.predict_by_feat`` makes them from one frame's outputs."""
    if cfg.nms.type != "nms" or not head.use_sigmoid_cls:
        raise UserError("its RPN must have sigmoid scores and plain NMS")
    parts = []
    for i, anchors in enumerate(anchors_of(head, logits)):
        scores = anchor_rows([logits[i]], 1).reshape(-1).sigmoid()
        best = best_rows(scores, cfg.get("nms_pre", -1))
        boxes = decode(head.bbox_coder, anchors[best], anchor_rows([deltas[i]], 4)[0][best], meta)
        parts.append((boxes, scores[best], torch.full_like(best, i)))
    boxes, scores, levels = map(torch.cat, zip(*parts, strict=True))
    shorter_side = (boxes[:, 2:] - boxes[:, :2]).amin(1)
    large = (shorter_side > cfg.get("min_bbox_size", -1)).nonzero()[:, 0]
    boxes, scores, levels = boxes[large], scores[large], levels[large]
    return boxes[batched_nms(boxes, scores, levels, cfg.nms.iou_threshold, cfg.max_per_img)]


def pool_rois(extractor: Any, maps: Sequence[Tensor], boxes: Tensor) -> Tensor:
    """(N, C, H, W): each box from the map that suits its size, as in ``SingleRoIExtractor``."""
    rois, layers = F.pad(boxes, (1, 0)), list(extractor.roi_layers)[: len(maps)]
    if len(layers) == 1:
        return _roi_align(layers[0], maps[0], rois)
    levels = extractor.map_roi_levels(rois, len(layers))
    rows = [(levels == i).nonzero()[:, 0] for i in range(len(layers))]
    parts = [_roi_align(layer, maps[i], rois[rows[i]]) for i, layer in enumerate(layers)]
    return torch.cat(parts)[torch.cat(rows).argsort()]


def _roi_align(layer: Any, features: Tensor, rois: Tensor) -> Tensor:
    """mmcv's ``RoIAlign`` layer, through torchvision's operator, which ONNX has too."""
    layer = getattr(layer, "layer", layer)  # inside an AnyLayoutRoILayer
    options = (layer.output_size, layer.spatial_scale, layer.sampling_ratio, layer.aligned)
    return roi_align(features, rois, *options)

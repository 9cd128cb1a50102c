"""Ordinary NMS that stops once it has enough boxes."""

import torch
import torchvision
from torch import Tensor

from .selection import greedy_nms


def top_nms(
    boxes: Tensor, scores: Tensor, iou_threshold: float, max_num: int
) -> tuple[Tensor, Tensor]:
    """The best ``max_num`` boxes that NMS keeps, in the form of mmcv's ``nms``.

    Returns:
        (K, 5) boxes with their scores, best first, and their (K,) indices.
    """
    if boxes.is_cpu:
        order = scores.argsort(descending=True, stable=True)
        kept = greedy_nms(boxes.detach()[order].float().numpy(), iou_threshold, max_num)
        keep = order[torch.from_numpy(kept)]
    else:
        keep = torchvision.ops.nms(boxes, scores, iou_threshold)[:max_num]
    return torch.cat([boxes[keep], scores[keep, None]], 1), keep

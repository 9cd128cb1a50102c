"""Steps of mmdet's heads, in forms where no Python number depends on the frame."""

from typing import Any

import torch
from torch import Tensor


def anchors_of(head: Any, levels: list[Tensor]) -> list[Tensor]:
    """The (all anchors, 4) priors of each of an anchor head's output maps."""
    return head.prior_generator.grid_priors([level.shape[2:] for level in levels], device="cpu")


def best_rows(scores: Tensor, count: int) -> Tensor:
    """The indices of the ``count`` highest of (N,) scores, or of all if it is not positive."""
    rows = torch.as_tensor(scores.shape[0])
    return scores.topk(rows.clamp(max=count) if count > 0 else rows).indices  # type: ignore[arg-type]


def decode(coder: Any, priors: Tensor, deltas: Tensor, meta: dict) -> Tensor:
    """(N, 4) priors and deltas -> (N, 4) boxes. mmdet's own clipping fails in an export."""
    boxes = coder.decode(priors, deltas)
    if not coder.clip_border:
        return boxes
    return boxes.clamp(min=0).minimum(boxes.new_tensor(meta["img_shape"][::-1] * 2))


def batched_nms(
    boxes: Tensor, scores: Tensor, groups: Tensor, iou_threshold: float, max_num: int
) -> Tensor:
    """The indices of the best ``max_num`` boxes that NMS within each group keeps."""
    apart = boxes + (groups * (boxes.max() + 1))[:, None]
    return _NonMaxSuppression.apply(apart[None], scores[None, None], iou_threshold, max_num)[:, 2]


class _NonMaxSuppression(torch.autograd.Function):
    """ONNX's operator. torchvision exports it without the limit that lets it stop early."""

    @staticmethod
    def forward(ctx: Any, boxes: Tensor, scores: Tensor, threshold: float, max_num: int) -> Tensor:
        keep = torch.ops.torchvision.nms(boxes[0], scores[0, 0], threshold)[:max_num]
        return torch.stack([0 * keep, 0 * keep, keep], 1)  # the image, the class and the box

    @staticmethod
    def symbolic(graph: Any, boxes: Any, scores: Any, threshold: float, max_num: int) -> Any:
        limits = [graph.op("Constant", value_t=torch.tensor([x])) for x in (max_num, threshold)]
        return graph.op("NonMaxSuppression", boxes, scores, *limits)

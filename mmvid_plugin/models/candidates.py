"""A still detector's guesses for one frame, and turning them into detections.

K counts the guesses, C the classes and D the width of the detector's features.
"""

from typing import Any, NamedTuple

import torch
from mmengine.structures import InstanceData
from torch import Tensor

from ..ops.selection import select_boxes


class Candidates(NamedTuple):
    """A still detector's best K guesses for a frame, before NMS. Floats are float32."""

    boxes: Tensor  # (K, 4) x1, y1, x2, y2 in the pixels of the network's input
    logits: Tensor  # (K, C), whose sigmoid is each class's score
    features: Tensor  # (K, D) what the detector classified
    valid: Tensor  # (K,) False for rows that only pad a frame's guesses to K


def softmax_log_odds(logits: Tensor) -> Tensor:
    """log(p / (1 - p)) of p = softmax(logits), so that its sigmoid is p. The shape is kept."""
    log_p = logits.log_softmax(-1).clamp(max=-1e-7)
    return log_p - torch.log(-torch.expm1(log_p))


def best_classes(candidates: Candidates) -> tuple[Tensor, Tensor]:
    """The (K,) score and label of each guess's best class. A row that is not valid scores 0."""
    scores, labels = candidates.logits.sigmoid().max(1)
    return scores.masked_fill(~candidates.valid, 0), labels


def select_detections(candidates: Candidates, meta: dict, **options: Any) -> InstanceData:
    """Each guess under its best class, after ``select_boxes``, which takes the options."""
    scores, labels = best_classes(candidates)
    found = InstanceData(
        bboxes=candidates.boxes, scores=scores, labels=labels, features=candidates.features
    )
    return select_objects(found, meta, **options)


def select_objects(found: InstanceData, meta: dict, **options: Any) -> InstanceData:
    """One box for each object, as ``select_boxes`` chooses them with these options."""
    device, found = found.scores.device, found.detach().cpu()
    arrays = (found.bboxes.numpy(), found.scores.numpy(), found.labels.numpy())
    rows, boxes, scores, tracker_scores = select_boxes(*arrays, meta, **options)
    found = found[torch.from_numpy(rows)]
    found.bboxes, found.scores = torch.from_numpy(boxes), torch.from_numpy(scores)
    if tracker_scores is not None:
        found.tracker_scores = torch.from_numpy(tracker_scores)
    return found.to(device)

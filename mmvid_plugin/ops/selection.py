"""From a detector's guesses to one box for each object. It works on arrays, without torch.

Boxes are x1, y1, x2, y2. K counts the guesses, and N the boxes that are kept.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from .overlap import area, intersection, iou

_SECOND_GUESS = 0.25  # what is left of the score of a box that repeats a stronger one
_SURE = 0.95


class Selected(NamedTuple):
    """The boxes that are kept, best first."""

    rows: np.ndarray  # (N,) their indices among the guesses
    boxes: np.ndarray  # (N, 4) in the source frame's pixels
    scores: np.ndarray  # (N,)
    tracker_scores: np.ndarray | None  # (N,) the scores without the rule for parts, if that is on


def select_boxes(
    boxes: np.ndarray,
    scores: np.ndarray,
    labels: np.ndarray,
    meta: dict,
    *,
    score_thr: float = 0.01,
    nms_iou: float = 0.6,
    same_box_iou: float = 0.85,
    part_iof: float = 1.0,
    max_per_img: int = 100,
) -> Selected:
    """One box for each object, moved from the input's pixels to the source frame's.

    Args:
        boxes, scores, labels: (K, 4), (K,) and (K,). Floats are float32.
        meta: mmdet's ``img_shape`` and ``scale_factor`` of the frame.
        nms_iou: of two boxes of one class that overlap more, the weaker goes.
        same_box_iou: of two boxes of different classes that overlap more, such as one vehicle seen
            as a car and as a truck, the weaker stays only as a second guess. Its score is cut to a
            quarter, which is under the usual threshold of 0.3.
        part_iof: a box that scores under 0.95 becomes a second guess too, if it shares more than
            this much of the smaller one's area with a stronger box of its class. The tracker tells
            such parts from hidden objects by itself, so ``tracker_scores`` leaves this step out.
    """
    height, width = meta["img_shape"]
    boxes = boxes.clip(0, np.array([width, height] * 2, np.float32))
    boxes /= np.tile(np.array(meta["scale_factor"], np.float32), 2)
    has_area = (boxes[:, 2:] > boxes[:, :2]).all(1)
    rows = np.flatnonzero(has_area & (scores > max(score_thr, 0)))
    rows = rows[_best_first(scores[rows])]
    # Each class is moved to a place of its own, so that one NMS serves them all.
    apart = boxes[rows] + labels[rows, None] * (float(boxes[rows].max(initial=0)) + 1)
    rows = rows[greedy_nms(apart, float(nms_iou), len(rows))]

    first_guesses = rows[greedy_nms(boxes[rows], float(same_box_iou), len(rows))]
    scores = np.where(
        np.isin(np.arange(len(scores)), first_guesses), scores, scores * _SECOND_GUESS
    )
    rows = rows[_best_first(scores[rows])[:max_per_img]]
    boxes, scores = boxes[rows], scores[rows]
    if part_iof >= 1:
        return Selected(rows, boxes, scores, None)

    is_part = _overlaps_a_stronger_box(boxes, labels[rows], float(part_iof)) & (scores < _SURE)
    lowered = np.where(is_part, scores * _SECOND_GUESS, scores)
    order = _best_first(lowered)
    return Selected(rows[order], boxes[order], lowered[order], scores[order])


def _best_first(scores: np.ndarray) -> np.ndarray:
    return np.argsort(-scores, kind="stable")


@njit(cache=True, nogil=True)
def greedy_nms(boxes: np.ndarray, iou_threshold: float, max_num: int) -> np.ndarray:
    """The indices of the first ``max_num`` boxes that NMS keeps of (K, 4) boxes, best first."""
    keep, count = np.empty(min(max_num, len(boxes)), np.int64), 0
    for i in range(len(boxes)):
        if count == len(keep):
            break
        for j in keep[:count]:
            if iou(boxes[i], boxes[j], 0.0) > iou_threshold:
                break
        else:
            keep[count] = i
            count += 1
    return keep[:count]


@njit(cache=True, nogil=True)
def _overlaps_a_stronger_box(boxes: np.ndarray, labels: np.ndarray, min_iof: float) -> np.ndarray:
    """(N,) for (N, 4) boxes, best first: area(a & b) / min(area(a), area(b)) > min_iof."""
    found = np.zeros(len(boxes), np.bool_)
    for i in range(len(boxes)):
        for j in range(i):
            smaller = min(area(boxes[i], 0.0), area(boxes[j], 0.0))
            if labels[i] == labels[j] and intersection(boxes[i], boxes[j], 0.0) > min_iof * smaller:
                found[i] = True
    return found

"""Matching detections to objects. D counts detections, best first, and N objects."""

import numpy as np
from numba import njit

from ..ops.overlap import area, intersection, iou

UNMATCHED = -1
IN_IGNORED_REGION = -2


def devkit_thresholds(boxes: np.ndarray, threshold: float) -> np.ndarray:
    """The ILSVRC devkit's IoU threshold for each of (N, 4) objects, which forgives small ones.

    min(threshold, wh / ((w + 10)(h + 10))), with both end pixels counted in w and h.
    """
    sides = boxes[:, 2:] - boxes[:, :2] + 1
    return np.minimum(threshold, sides.prod(1) / (sides + 10).prod(1))


@njit(cache=True)
def match(
    frames: np.ndarray,
    labels: np.ndarray,
    boxes: np.ndarray,
    object_starts: np.ndarray,
    object_labels: np.ndarray,
    object_boxes: np.ndarray,
    ignored: np.ndarray,
    thresholds: np.ndarray,
    offset: float,
) -> np.ndarray:
    """Each detection in turn takes the free object of its class and frame that it overlaps most.

    The IoU must reach that object's threshold. An unmatched detection counts as nothing if the
    fraction of it that lies in an ignored region of its class reaches that region's threshold.

    Returns:
        (D,) the object's index, UNMATCHED or IN_IGNORED_REGION.
    """
    matches = np.full(len(frames), UNMATCHED)
    taken = np.zeros(len(object_labels), np.bool_)
    for d in range(len(frames)):
        best = 0.0
        for n in range(object_starts[frames[d]], object_starts[frames[d] + 1]):
            if object_labels[n] != labels[d] or taken[n]:
                continue
            if not ignored[n]:
                overlap = iou(boxes[d], object_boxes[n], offset)
                if overlap >= thresholds[n] and overlap > best:
                    best, matches[d] = overlap, n
            elif matches[d] == UNMATCHED:
                shared = intersection(boxes[d], object_boxes[n], offset)
                if shared > 0 and shared >= thresholds[n] * area(boxes[d], offset):
                    matches[d] = IN_IGNORED_REGION
        if matches[d] >= 0:
            taken[matches[d]] = True
    return matches


@njit(cache=True)
def miss_weights(
    frames: np.ndarray,
    boxes: np.ndarray,
    object_starts: np.ndarray,
    object_boxes: np.ndarray,
    ignored: np.ndarray,
    in_range: np.ndarray,
    empty_frame_weight: float,
    offset: float,
) -> np.ndarray:
    """How much each detection, if unmatched, counts against one motion class. FGFA's rule.

    1 if, among objects of any class, it overlaps most with one that is ``in_range``, and 0 if with
    one that is not. On a tie it is the frame's share of objects out of range. That looks inverted,
    but published figures are computed so.
    """
    weights = np.empty(len(frames))
    for d in range(len(frames)):
        inside, outside, total, out_of_range = -1.0, -1.0, 0, 0
        for n in range(object_starts[frames[d]], object_starts[frames[d] + 1]):
            if ignored[n]:
                continue
            overlap = iou(boxes[d], object_boxes[n], offset)
            total += 1
            if in_range[n]:
                inside = max(inside, overlap)
            else:
                outside = max(outside, overlap)
                out_of_range += 1
        if total == 0:
            weights[d] = empty_frame_weight
        else:
            weights[d] = out_of_range / total if inside == outside else inside > outside
    return weights


@njit(cache=True)
def overlapping_pairs(
    frames: np.ndarray,
    boxes: np.ndarray,
    object_starts: np.ndarray,
    object_boxes: np.ndarray,
    of_own_area: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The object, the detection and the IoU of each pair that overlaps in a frame.

    With ``of_own_area``, the overlap is the share of the detection that lies in the object.
    """
    objects, detections, overlaps = [], [], []
    for d in range(len(frames)):
        for n in range(object_starts[frames[d]], object_starts[frames[d] + 1]):
            shared = intersection(boxes[d], object_boxes[n], 0.0)
            if shared > 0:
                whole = area(boxes[d], 0.0)
                if not of_own_area:
                    whole += area(object_boxes[n], 0.0) - shared
                objects.append(n)
                detections.append(d)
                overlaps.append(shared / whole)
    return np.array(objects), np.array(detections), np.array(overlaps)

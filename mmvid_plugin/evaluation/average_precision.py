"""Average precision by class and by motion, under the ILSVRC and the COCO rule."""

from dataclasses import dataclass

import numpy as np

from ..data.annotations import Annotations
from ..utils.errors import UserError
from .detections import Detections
from .matching import UNMATCHED, devkit_thresholds, match, miss_weights
from .motion import MOTION_CLASSES, motion_iou

PIXEL_OFFSETS = dict(ilsvrc=1.0, coco=0.0)
PROTOCOLS = tuple(PIXEL_OFFSETS)
COCO_MAX_DETECTIONS = 100  # for each frame and class
COCO_RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Scores:
    """All figures are fractions. A class with no object has no AP and is left out of the means."""

    protocol: str
    iou_threshold: float
    per_class: dict[str, float]
    curves: dict[str, np.ndarray]  # per class, the precision at COCO_RECALLS
    by_motion: dict[str, float | None]  # None where no object is in that motion class
    has_motion: bool

    def summary(self) -> dict[str, float | None]:
        motion = {f"mAP_{name}": value for name, value in self.by_motion.items()}
        return dict(mAP=mean(self.per_class), **motion)


def mean(per_class: dict[str, float]) -> float | None:
    return float(np.mean(list(per_class.values()))) if per_class else None


def check_rule(protocol: str, iou_threshold: float) -> None:
    if protocol not in PROTOCOLS:
        raise UserError(f"protocol must be one of {PROTOCOLS}, got {protocol!r}")
    if not 0 < iou_threshold <= 1:
        raise UserError(f"the IoU threshold must be above 0 and at most 1, got {iou_threshold}")


def average_precision(
    hits: np.ndarray, misses: np.ndarray, objects: int, protocol: str
) -> tuple[float, np.ndarray]:
    """The area under the precision envelope: all of it (ilsvrc), or at 101 recalls (coco).

    Args:
        hits: (D,) whether each detection of one class, best first, is a true positive.
        misses: (D,) its weight as a false positive.

    Returns:
        The AP, and the envelope at ``COCO_RECALLS``.
    """
    found = np.arange(1, hits.sum() + 1)
    precision = found / (found + np.cumsum(misses)[hits])
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    curve = np.append(envelope, 0)[np.searchsorted(found / objects, COCO_RECALLS)]
    return float(envelope.sum() / objects if protocol == "ilsvrc" else curve.mean()), curve


def match_detections(
    table: Annotations, detections: Detections, protocol: str, iou_threshold: float
) -> tuple[Detections, np.ndarray]:
    """The detections that count, by class and then score, and what ``match`` says of each."""
    found = _by_class_then_score(table, detections, protocol)
    thresholds = np.full(len(table.boxes), float(iou_threshold))
    if protocol == "ilsvrc":
        thresholds = devkit_thresholds(table.boxes, iou_threshold)
    return found, match(
        *(found.frames, found.labels, found.boxes),
        *(table.box_starts, table.labels, table.boxes, table.ignored),
        thresholds,
        PIXEL_OFFSETS[protocol],
    )


def evaluate(
    table: Annotations, detections: Detections, protocol: str = "ilsvrc", iou_threshold: float = 0.5
) -> Scores:
    """Score the detections on the table's labelled frames."""
    check_rule(protocol, iou_threshold)
    counted = table.scored
    if not counted.any():
        raise UserError(f"{table.path} has no object to score against")
    found, matches = match_detections(table, detections, protocol, iou_threshold)
    class_starts = np.searchsorted(found.labels, np.arange(len(table.classes) + 1))

    def per_class(in_range: np.ndarray, weights: np.ndarray | float) -> tuple[dict, dict]:
        hits = (matches >= 0) & in_range[np.maximum(matches, 0)]
        misses = (matches == UNMATCHED) * weights
        objects = np.bincount(table.labels[in_range], minlength=len(table.classes))
        values, curves = {}, {}
        for label in np.flatnonzero(objects):
            name, own = table.classes[label], slice(*class_starts[label : label + 2])
            values[name], curves[name] = average_precision(
                hits[own], misses[own], objects[label], protocol
            )
        return values, curves

    by_motion: dict[str, float | None] = dict.fromkeys(MOTION_CLASSES)
    if (motion := motion_iou(table)) is not None:
        empty_frames = table.labeled.sum() - len(np.unique(table.frames[counted]))
        for name, (low, high) in MOTION_CLASSES.items():
            in_range = counted & (low <= motion) & (motion <= high)
            # FGFA counts each empty frame as one entry with a motion IoU of 0.
            share = (in_range.sum() + empty_frames * (low == 0)) / (counted.sum() + empty_frames)
            weights = miss_weights(
                *(found.frames, found.boxes),
                *(table.box_starts, table.boxes, table.ignored, in_range),
                share,
                PIXEL_OFFSETS[protocol],
            )
            by_motion[name] = mean(per_class(in_range, weights)[0])
    return Scores(protocol, iou_threshold, *per_class(counted, 1.0), by_motion, motion is not None)


def corloc(table: Annotations, detections: Detections) -> dict[str, float]:
    """For each class, the fraction of the frames with that class in which it is located.

    It is located if the frame's best box of the class has an IoU over 0.5 with one of its objects.
    """
    ranked = detections[detections.ranking()]
    ranked = ranked[table.labeled[ranked.frames]]
    classes = len(table.classes)
    best = ranked[np.unique(ranked.frames * classes + ranked.labels, return_index=True)[1]]
    matches = match(
        *(best.frames, best.labels, best.boxes),
        *(table.box_starts, table.labels, table.boxes, table.ignored),
        np.full(len(table.boxes), np.nextafter(0.5, 1)),
        0.0,
    )
    shown = np.unique((table.frames * classes + table.labels)[table.scored]) % classes
    totals = np.bincount(shown, minlength=classes)
    correct = np.bincount(best.labels[matches >= 0], minlength=classes)
    return {
        name: float(correct[c] / totals[c]) for c, name in enumerate(table.classes) if totals[c]
    }


def _by_class_then_score(table: Annotations, detections: Detections, protocol: str) -> Detections:
    """The detections on labelled frames. The COCO rule keeps 100 for each frame and class."""
    order = detections.ranking()
    order = order[table.labeled[detections.frames[order]]]
    if protocol == "coco" and np.bincount(detections.frames).max(initial=0) > COCO_MAX_DETECTIONS:
        groups = (detections.frames * len(table.classes) + detections.labels)[order]
        by_group = np.argsort(groups, kind="stable")
        ranks = np.arange(len(order)) - np.searchsorted(groups[by_group], groups[by_group])
        order = order[np.sort(by_group[ranks < COCO_MAX_DETECTIONS])]
    # numpy sorts small integer types by radix, several times faster.
    labels = detections.labels[order].astype(np.min_scalar_type(len(table.classes)))
    return detections[order[np.argsort(labels, kind="stable")]]

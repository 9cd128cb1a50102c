"""Keeping only some of a model's classes."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches

import numpy as np

from ..data.annotations import NO_TRACK
from ..data.class_names import name_indices, name_key
from ..utils.errors import UserError
from .result import FrameResult


def find_labels(wanted: Sequence[str], classes: Sequence[str]) -> np.ndarray:
    """The label of each wanted name. A name that the model lacks is refused."""
    labels = name_indices(wanted, classes)
    for name, label in zip(wanted, labels, strict=True):
        if label < 0:
            by_key = {name_key(own): own for own in classes}
            # At difflib's own cutoff of 0.6, "people" is close to "apple".
            near = get_close_matches(name_key(name), by_key, n=1, cutoff=0.8)
            advice = (
                f"Did you mean {by_key[near[0]]!r}?" if near else f"It has {', '.join(classes)}"
            )
            raise UserError(f"the model has no class {name!r}. {advice}")
    return labels


class ClassFilter:
    """Filters one video's results, and numbers the tracks that remain from 1 again.

    It comes after the tracker, so that a truck that looks like a car for a moment stays a truck.
    """

    def __init__(self, labels: np.ndarray, score_thr: float) -> None:
        self._labels, self._score_thr = labels, score_thr
        self._ids: dict[int, int] = {}

    def __call__(self, result: FrameResult) -> FrameResult:
        keep = np.isin(result.labels, self._labels)
        labels, scores, boxes = result.labels[keep], result.scores[keep], result.boxes[keep]
        tracks = None if result.tracks is None else self._renumber(result.tracks[keep], scores)
        return replace(result, labels=labels, scores=scores, boxes=boxes, tracks=tracks)

    def _renumber(self, tracks: np.ndarray, scores: np.ndarray) -> np.ndarray:
        for track in np.sort(tracks[scores >= self._score_thr]).tolist():
            self._ids.setdefault(track, len(self._ids) + 1)
        return np.array([self._ids.get(track, NO_TRACK) for track in tracks.tolist()], np.int64)

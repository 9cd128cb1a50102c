"""Seq-NMS (Han et al., 2016), with optional linking across gaps."""

from dataclasses import dataclass, replace

import numpy as np

from ..evaluation.detections import Detections
from ..ops.seq_nms import best_paths, bridge_gaps, by_group_then_score
from ..utils.errors import UserError
from . import SCORE_THRESHOLD


@dataclass(frozen=True, kw_only=True)
class SeqNMS:
    """Link boxes into paths through time, and give each box its path's score and track id.

    Args:
        link_iou: boxes of one class in consecutive frames are linked from this IoU.
        nms_iou: a path's box suppresses the others of its class and frame from this IoU.
        rescore: "mean" or "max" of the scores on the path.
        max_gap: join a path's end to a later path's start across at most this many missed frames,
            which get interpolated boxes. The two boxes must reach ``link_iou``.
        min_score: weaker boxes do not count in a path's mean. They get the path's score only
            between two boxes that do count. 0 gives the published algorithm.
    """

    link_iou: float = 0.5
    nms_iou: float = 0.3
    rescore: str = "mean"
    max_gap: int = 0
    min_score: float = 0.05

    def __post_init__(self) -> None:
        if self.rescore not in ("mean", "max"):
            raise UserError(f"rescore must be 'mean' or 'max', got {self.rescore!r}")
        if not (0 < self.link_iou <= 1 and 0 < self.nms_iou <= 1 and self.max_gap >= 0):
            raise UserError(f"IoUs must be above 0 and at most 1, and max_gap at least 0: {self}")
        if not 0 <= self.min_score <= 1:
            raise UserError(f"min_score must be from 0 to 1, got {self.min_score}")

    def __call__(self, detections: Detections, videos: np.ndarray) -> Detections:
        """``videos`` is the (F,) video of each frame. The result is by frame, then best first.

        Each video's track ids run from 1 in order of appearance: first those of the paths that
        reach ``SCORE_THRESHOLD``, then the rest.
        """
        # All videos and classes go on one time axis, too far apart to be linked to each other.
        gap = min(self.max_gap, len(videos))
        frame_times = np.arange(len(videos)) + videos * (gap + 1)
        times = frame_times[detections.frames] + detections.labels * (frame_times[-1:] + gap + 2)
        order = by_group_then_score(times, detections.scores, detections.boxes)
        found, times = detections[order], times[order]

        paths = best_paths(times, found.boxes, found.scores, self.link_iou, self.nms_iou)
        found, times, paths = found[paths >= 0], times[paths >= 0], paths[paths >= 0]
        tracks, ends, starts = bridge_gaps(times, found.boxes, paths, self.link_iou, gap)
        found = replace(found, scores=self._track_scores(tracks, found.scores), tracks=tracks)
        if len(ends):
            found = _with_interpolated_boxes(found, ends, starts)
        found = found[by_group_then_score(found.frames, found.scores, found.boxes)]
        return replace(found, tracks=_ids_from_one(found, videos))

    def _track_scores(self, tracks: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The new score of each row. A track's rows are in order of time."""
        if self.rescore == "mean":
            counted = scores >= self.min_score
            means = np.bincount(tracks, scores * counted) / np.bincount(tracks, counted).clip(1)
            first, last = np.full(len(means), len(tracks)), np.full(len(means), -1)
            rows = np.arange(len(tracks))
            np.minimum.at(first, tracks[counted], rows[counted])
            np.maximum.at(last, tracks[counted], rows[counted])
            return np.where((first[tracks] <= rows) & (rows <= last[tracks]), means[tracks], scores)
        best = np.full(tracks.max(initial=-1) + 1, -np.inf)
        np.maximum.at(best, tracks, scores)
        return best[tracks]


def _ids_from_one(found: Detections, videos: np.ndarray) -> np.ndarray:
    """(D,) new track ids for rows that are by frame, then best first."""
    assert found.tracks is not None
    rows = np.arange(len(found))
    # Sort tracks by their first row that reaches the threshold. Those with none come after.
    keys = np.full(found.tracks.max(initial=-1) + 1, 2 * len(found))
    np.minimum.at(keys, found.tracks, rows + len(found) * (found.scores < SCORE_THRESHOLD))
    own_videos = videos[found.frames[keys % max(len(found), 1)]]
    order = np.lexsort((keys, own_videos))
    ids = np.empty_like(order)
    ids[order] = np.arange(len(order)) - np.searchsorted(own_videos[order], own_videos[order]) + 1
    return ids[found.tracks]


def _with_interpolated_boxes(found: Detections, ends: np.ndarray, starts: np.ndarray) -> Detections:
    """Add a box for each frame between the rows ``ends[i]`` and ``starts[i]``."""
    missed = found.frames[starts] - found.frames[ends] - 1
    before, after = np.repeat(ends, missed), np.repeat(starts, missed)
    steps = np.arange(missed.sum()) - np.repeat(missed.cumsum() - missed, missed) + 1
    fractions = steps / (np.repeat(missed, missed) + 1)
    result = found[np.concatenate([np.arange(len(found)), before])]
    result.frames[len(found) :] += steps
    result.boxes[len(found) :] += fractions[:, None] * (found.boxes[after] - found.boxes[before])
    return result

"""The first step of a clip pipeline: choosing the frames.

A sampler gets a dict of the ``video``, which is a sequence of frames' data dicts, and the key
frame's ``position`` in it. It returns a clip: a list of data dicts, with the key frame first.
Distances count the frames that exist, whatever their ids.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

import numpy as np
from mmdet.registry import TRANSFORMS

from ...utils.errors import UserError, note
from ...utils.spacing import evenly_spaced
from ..annotations import NO_TRACK, Annotations

Clip = list[dict]


class FrameSampler(ABC):
    """Base class, which also tells the dataset which frames to train on.

    Args:
        key_frames_per_video: train on this many evenly spaced key frames of each video. By default,
            on those marked ``is_vid_train_frame``, or on all if the file marks none.
    """

    def __init__(self, *, key_frames_per_video: int | None = None) -> None:
        if key_frames_per_video is not None and key_frames_per_video < 1:
            raise UserError(f"key_frames_per_video must be at least 1, got {key_frames_per_video}")
        self.key_frames_per_video = key_frames_per_video

    @abstractmethod
    def __call__(self, results: dict) -> Clip: ...

    def key_frames(self, table: Annotations, usable: np.ndarray) -> np.ndarray:
        """The indices of the training key frames, chosen among the (F,) ``usable`` ones."""
        if self.key_frames_per_video is None:
            return np.flatnonzero(usable & table.marked if table.marked.any() else usable)
        frames = np.flatnonzero(usable)
        by_video = np.split(frames, np.flatnonzero(np.diff(table.videos[frames])) + 1)
        return np.concatenate([evenly_spaced(own, self.key_frames_per_video) for own in by_video])


def find_frame_sampler(steps: Iterable[Callable]) -> FrameSampler | None:
    """The sampler among a pipeline's steps. A pipeline without one takes single frames."""
    return next((step for step in steps if isinstance(step, FrameSampler)), None)


@TRANSFORMS.register_module()
class KeyFrameSampler(FrameSampler):
    """The key frame alone, so that a still detector can use the clip transforms."""

    def __call__(self, results: dict) -> Clip:
        return [results["video"][results["position"]]]


@TRANSFORMS.register_module()
class PairFrameSampler(FrameSampler):
    """Labelled frames t and t + gap that share a track.

    A video with no such pair (a still image, a very short video, one without track ids) still
    trains the detector: each of its frames is paired with the latest one within the gap, which may
    be itself.
    """

    def __init__(self, *, gap: int = 1, key_frames_per_video: int | None = None) -> None:
        super().__init__(key_frames_per_video=key_frames_per_video)
        if gap < 1:
            raise UserError(f"gap must be at least 1, got {gap}")
        self.gap = gap

    def __call__(self, results: dict) -> Clip:
        video, position = results["video"], results["position"]
        labeled = video.labeled
        partner = labeled[min(np.searchsorted(labeled, position) + self.gap, len(labeled) - 1)]
        return [video[position], video[partner]]

    def key_frames(self, table: Annotations, usable: np.ndarray) -> np.ndarray:
        paired = self._shares_a_track(table) & usable
        if not paired.any():
            note(
                f"{table.path}: no track id continues over a gap of {self.gap}, so these frames "
                "train detection only and add nothing to the correlation loss"
            )
        unpaired_video = ~np.isin(table.videos, table.videos[paired])
        return super().key_frames(table, paired | usable & unpaired_video)

    def _shares_a_track(self, table: Annotations) -> np.ndarray:
        """(F,) whether a frame has an object, by track and label, in common with its partner."""
        labeled = np.flatnonzero(table.labeled)
        partners = np.full(len(table), -1)
        partners[labeled[: -self.gap]] = labeled[self.gap :]
        partners[table.videos[partners] != table.videos] = -1

        known = (table.tracks != NO_TRACK) & ~table.ignored
        frames = table.frames[known]
        tracks = np.unique(table.tracks[known], return_inverse=True)[1]
        objects = tracks * len(table.classes) + table.labels[known]
        scale = objects.max(initial=0) + 1
        continues = np.isin(partners[frames] * scale + objects, frames * scale + objects)
        return np.bincount(frames[continues], minlength=len(table)) > 0

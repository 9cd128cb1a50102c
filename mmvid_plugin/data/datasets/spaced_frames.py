"""Training on a few frames of each video. Neighbouring frames add little to each other."""

import numpy as np
from mmdet.registry import TRANSFORMS

from ...utils.errors import UserError
from ...utils.spacing import evenly_spaced
from ..annotations import Annotations
from .frame_samplers import Clip, FrameSampler

_FRAMES_PER_CLASS = 10


def choose_frames(table: Annotations, usable: np.ndarray, count: int) -> np.ndarray:
    """The indices of about ``count`` of the (F,) ``usable`` frames, evenly spaced in each video.

    A video's share grows with the square root of its length. A class that would be in fewer than
    ten of the frames gets more.
    """
    frames = np.flatnonzero(usable)
    if len(frames) <= count:
        return frames
    _, starts, lengths = np.unique(table.videos[frames], return_index=True, return_counts=True)
    ends = np.round(np.cumsum(lengths**0.5) * count / np.sum(lengths**0.5)).astype(int)
    shares = np.diff(ends, prepend=0)
    chosen = np.concatenate(list(map(evenly_spaced, np.split(frames, starts[1:]), shares)))
    for label in range(len(table.classes)):
        showing = np.intersect1d(table.frames[(table.labels == label) & ~table.ignored], frames)
        if np.isin(showing, chosen).sum() < _FRAMES_PER_CLASS:
            chosen = np.union1d(chosen, evenly_spaced(showing, _FRAMES_PER_CLASS))
    return chosen


@TRANSFORMS.register_module()
class SpacedFrameSampler(FrameSampler):
    """Clips of labelled frames: the key frame, and other key frames of its video at random.

    Args:
        max_frames: train on about this many frames, as ``choose_frames`` picks them. By default,
            on all.
        clip_length: a video with fewer key frames repeats some.
    """

    def __init__(self, *, max_frames: int | None = None, clip_length: int = 3) -> None:
        super().__init__()
        if clip_length < 1 or (max_frames is not None and max_frames < 1):
            raise UserError(
                f"max_frames and clip_length must be at least 1, got {max_frames} and {clip_length}"
            )
        self.max_frames, self.clip_length = max_frames, clip_length
        self._chosen = np.zeros(0, int)

    def key_frames(self, table: Annotations, usable: np.ndarray) -> np.ndarray:
        self._chosen = choose_frames(table, usable, self.max_frames or len(table))
        return self._chosen

    def __call__(self, results: dict) -> Clip:
        video, position = results["video"], results["position"]
        first, last = np.searchsorted(self._chosen, [video.start, video.start + len(video)])
        others = np.setdiff1d(self._chosen[first:last] - video.start, position)
        count = self.clip_length - 1
        drawn = np.random.choice(others if len(others) else [position], count, len(others) < count)
        return [video[p] for p in (position, *drawn.tolist())]

"""Choosing the frames that a key frame looks at, in training and at test time."""

import math
from collections.abc import Sized

import numpy as np
from mmdet.registry import TRANSFORMS

from ...utils.errors import UserError
from .frame_samplers import Clip, FrameSampler

METHODS = ("random", "spread", "window", "live")


@TRANSFORMS.register_module()
class ReferenceFrameSampler(FrameSampler):
    """The key frame and the frames that it attends to, whether labelled or not.

    In training, ``random`` draws them from the rest of the video. A still image is its own
    reference. At test time:

    - ``spread``: evenly over the whole video, the same for every key frame;
    - ``window``: the multiples of ``stride`` nearest the key frame;
    - ``live``: the latest multiples of ``stride`` up to the key frame.

    A test clip is the key frame alone. ``VideoSession`` asks ``references`` which other frames it
    needs, and encodes each of them once.

    Args:
        num_references: by default 2 in training and 21 at test time.
        max_distance: no reference is more than this many frames from the key frame. Optical flow
            needs that. It cannot be used with ``spread``.
        both_sides: ``random`` draws half before the key frame and half after it, where it can.
        repeat_ends: ``window`` fills the places beyond the video with its first or last frame.
    """

    def __init__(
        self,
        *,
        method: str = "random",
        num_references: int | None = None,
        stride: int = 10,
        max_distance: int | None = None,
        both_sides: bool = False,
        repeat_ends: bool = False,
        key_frames_per_video: int | None = None,
    ) -> None:
        super().__init__(key_frames_per_video=key_frames_per_video)
        if num_references is None:
            num_references = 2 if method == "random" else 21
        if method not in METHODS or num_references < 0 or stride < 1:
            raise UserError(
                f"method must be one of {METHODS}, num_references at least 0 and stride at least "
                f"1, got {method!r}, {num_references} and {stride}"
            )
        if max_distance is not None and (max_distance < 1 or method == "spread"):
            raise UserError(
                "max_distance must be at least 1, and cannot be used with the method 'spread', "
                f"got {max_distance} and {method!r}"
            )
        self.method = method
        self.num_references = num_references
        self.stride = stride
        self.max_distance, self.both_sides, self.repeat_ends = max_distance, both_sides, repeat_ends

    def __call__(self, results: dict) -> Clip:
        video, position = results["video"], results["position"]
        if self.method == "random":
            return [video[p] for p in (position, *self.references(video, position))]
        return [dict(video[position], awaits_references=True)]

    def references(self, video: Sized, position: int) -> list[int]:
        """The positions of the references of the key frame at ``position``.

        ``spread`` repeats frames of a short video, as MMTracking does.
        """
        count, stride = self.num_references, self.stride
        if self.method == "live":  # the video's length is not known yet
            latest = position // stride
            return self._near(position, range(max(latest - count + 1, 0), latest + 1))
        length = len(video)
        if self.method == "spread":
            return [round(i * (length - 1) / max(count - 1, 1)) for i in range(count)]
        if self.method == "window":
            first = (position + stride // 2) // stride - count // 2
            window = self._near(position, range(first, first + count))
            if self.repeat_ends:
                return [min(max(p, 0), length - 1) for p in window]
            return [p for p in window if 0 <= p < length]
        reach = self.max_distance or length
        before = np.arange(max(position - reach, 0), position)
        after = np.arange(position + 1, min(position + reach + 1, length))
        if self.both_sides and len(before) and len(after):
            return _draw(before, count // 2) + _draw(after, count - count // 2)
        return _draw(np.concatenate([before, after]) if length > 1 else np.array([position]), count)

    def _near(self, position: int, multiples: range) -> list[int]:
        """The positions ``multiples * stride``, without those beyond ``max_distance``."""
        reach = self.max_distance or math.inf
        return [i * self.stride for i in multiples if abs(i * self.stride - position) <= reach]


def _draw(positions: np.ndarray, count: int) -> list[int]:
    """``count`` random positions, which repeat only if there are too few."""
    return np.random.choice(positions, count, replace=len(positions) < count).tolist()

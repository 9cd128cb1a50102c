"""What every source of video gives."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

DEFAULT_RATE = Fraction(25)
SQUARE = Fraction(1)


class Frame(NamedTuple):
    image: np.ndarray  # (H, W, 3) uint8, BGR, upright
    time: float  # seconds since the first frame


class FrameInput(NamedTuple):
    """One frame after the test pipeline."""

    image: Any  # a (3, H, W) uint8 tensor or array
    sample: Any  # a DetDataSample, or a dict of its metainfo

    @classmethod
    def of(cls, packed: dict) -> "FrameInput":
        """From the output of ``PackDetInputs``, or of ``PackClip`` for a clip of one frame."""
        image, sample = packed["inputs"], packed["data_samples"]
        return cls(image[0], sample[0]) if isinstance(image, list) else cls(image, sample)


@runtime_checkable
class FrameSource(Protocol):
    """Frames that can be read any number of times, always from the start."""

    rate: Fraction
    pixel_aspect: Fraction  # the width over the height of an upright frame's pixel, as shown
    expected_count: int | None  # for progress bars; it may be wrong

    def __iter__(self) -> Iterator[Frame]: ...

    def count(self) -> int:
        """The number of frames. It is exact, unless some turn out to be too damaged to decode."""

    def pick(self, positions: set[int]) -> Iterator[np.ndarray]:
        """The images at ``positions``, in time order."""

"""Which other frames a detector looks at, and where their states are kept."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sized
from copy import copy
from typing import TYPE_CHECKING, NamedTuple, Protocol

from ..utils.errors import UserError, note
from .frames import FrameInput

if TYPE_CHECKING:  # these import torch, which a session can do without
    from ..data.datasets.reference_sampler import ReferenceFrameSampler
    from ..models.base import FrameState, VideoDetector
    from .predictor import Predictor

MODES = ("video", "live", "still")


class SeekableVideo(Sized, Protocol):
    """A video whose frames can be read apart from those that a session is given."""

    def __getitem__(self, position: int) -> FrameInput: ...


def check_mode(mode: str) -> None:
    if mode not in MODES:
        raise UserError(f"mode must be 'video', 'live' or 'still', got {mode!r}")


def reference_policy(
    detector: VideoDetector | Predictor, steps: Iterable[Callable], mode: str
) -> ReferenceFrameSampler | None:
    """What chooses the references, given the test pipeline's steps. None if there are none.

    "video" is as the pipeline says, "live" is past frames only, and "still" is the frame alone.
    """
    from ..data.datasets.reference_sampler import ReferenceFrameSampler

    check_mode(mode)
    if mode == "still" or not detector.uses_references:
        return None
    policy = copy(next((s for s in steps if isinstance(s, ReferenceFrameSampler)), None))
    if policy is None:
        note("the test pipeline has no ReferenceFrameSampler, so each frame is its own reference")
        return ReferenceFrameSampler(method="live", num_references=0)
    if mode == "live":
        policy.method = "live"
    return policy


class _Encoded(NamedTuple):
    state: FrameState  # None once the frame's own turn has passed
    reference: FrameState


class ReferenceStore:
    """The references of one video. It holds only those of the latest key frame and the next.

    Args:
        video: where references are read from. Without it, they must be among the frames offered.
    """

    def __init__(
        self, predictor: Predictor, policy: ReferenceFrameSampler, video: SeekableVideo | None
    ) -> None:
        self._predictor, self._policy, self._video = predictor, policy, video
        self._encoded: dict[int, _Encoded] = {}
        self._offered: dict[int, Callable[[], FrameInput]] = {}

    def __len__(self) -> int:
        return len(self._encoded)

    def offer(self, position: int, load: Callable[[], FrameInput], oldest_key: int) -> None:
        """Keep a passing frame if later ones will refer to it, since it may not be detected on.

        No key frame before ``oldest_key`` will be asked about any more.
        """
        if self._video is None:
            if position in self._positions(position) + self._positions(position + 1):
                self._offered[position] = load
            first = min(self._positions(oldest_key))
            self._offered = {p: frame for p, frame in self._offered.items() if p >= first}

    def state(self, position: int) -> FrameState | None:
        """The frame's state, if it was encoded as an earlier frame's reference."""
        return self._encoded[position].state if position in self._encoded else None

    def references(self, position: int, states: Mapping[int, FrameState]) -> list[FrameState]:
        """The references of the key frame at ``position``.

        New ones are encoded in time order, unless they are among the ``states`` at hand.
        """
        wanted = self._positions(position)
        is_last = self._video is not None and position + 1 == len(self._video)
        wanted_next = [] if is_last else self._positions(position + 1)
        kept = {*wanted, *wanted_next}
        self._encoded = {
            p: held if p > position else held._replace(state=None)
            for p, held in self._encoded.items()
            if p in kept
        }
        for p in sorted({*wanted, *kept & {position}} - self._encoded.keys()):
            state = states[p] if p in states else self._predictor.encode([self._read(p)], [p])[0]
            reference = self._predictor.as_reference(state)
            self._encoded[p] = _Encoded(state if p > position else None, reference)
            self._offered.pop(p, None)
        return [self._encoded[p].reference for p in wanted]

    def _positions(self, position: int) -> list[int]:
        return self._policy.references(self._video or (), position) or [position]

    def _read(self, position: int) -> FrameInput:
        return self._offered[position]() if self._video is None else self._video[position]

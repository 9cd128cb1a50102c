"""One video's way through a detector and, if there is one, a tracker."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..tracking.merging import FrameDetections
from ..tracking.tracker import TrackedFrame, Tracker
from .frames import Frame, FrameInput
from .journal import Journal, RawDetections
from .references import ReferenceStore, SeekableVideo
from .result import FrameResult

if TYPE_CHECKING:  # these import torch, which a session can do without
    from ..data.datasets.reference_sampler import ReferenceFrameSampler
    from ..models.base import FrameState
    from .predictor import Predictor

_MAX_HELD = 32  # frames that wait for a tracker's batch to fill


def default_every(uses_references: bool) -> int | str:
    """How often a tracker runs the detector, unless the user says.

    A video detector is chosen for its accuracy, and skipping frames costs it several points of mAP.
    """
    return 1 if uses_references else "auto"


class _Waiting(NamedTuple):
    position: int
    frame: Frame
    load: Callable[[], FrameInput]


class VideoSession:
    """Takes one video's frames in order, and gives each frame's result once it is final.

    All that is remembered about a video is here, so many sessions can share one predictor.

    Args:
        prepare: the test pipeline, from a BGR image to the detector's input. Without it, frames
            must be pushed with their input.
        policy: chooses each frame's references. Without it, each frame is seen alone.
        video: the whole video, for a policy that refers to frames which are not pushed first.
        batch_size: how many frames are encoded at once. Their results wait for the last one.
        tracker: links and fuses the detections, and decides which frames are detected on. Those
            are batched only if they are known in advance, and the detector has no references.
        journal: saves the detections that the tracker gets, or replays saved ones.
    """

    def __init__(
        self,
        predictor: Predictor,
        classes: Sequence[str],
        *,
        prepare: Callable[[np.ndarray], FrameInput] | None = None,
        policy: ReferenceFrameSampler | None = None,
        video: SeekableVideo | None = None,
        batch_size: int = 1,
        tracker: Tracker | None = None,
        journal: Journal | None = None,
    ) -> None:
        self._predictor, self._classes, self._prepare = predictor, classes, prepare
        self._store = None if policy is None else ReferenceStore(predictor, policy, video)
        self._batch_size, self._tracker, self._journal = batch_size, tracker, journal
        self._waiting: deque[_Waiting] = deque()
        self._position = -1
        self._held: deque[_Waiting] = deque()  # the waiting frames that the tracker has yet to get
        self._found_ahead: dict[int, RawDetections] = {}
        self._step = None  # between the frames of a tracker's batch
        if tracker is not None and tracker.every != "auto" and policy is None and batch_size > 1:
            self._step = int(tracker.every)

    def push(
        self, frame: Frame, prepared: FrameInput | None = None, position: int | None = None
    ) -> list[FrameResult]:
        """Add a frame, and return the results that are now final.

        Args:
            prepared: the frame after the test pipeline, if the caller has run that already.
            position: the frame's number from 0. By default it follows the last frame.
        """
        self._waiting.append(item := self._receive(frame, prepared, position))
        if self._tracker is not None:
            self._held.append(item)
            return self._track(keep=min((self._batch_size - 1) * (self._step or 0), _MAX_HELD))
        return self.flush() if len(self._waiting) >= self._batch_size else []

    def skip(self, frame: Frame) -> None:
        """Pass over the next frame. It gets no result, but may serve as a reference."""
        self._receive(frame, None, None)

    def flush(self) -> list[FrameResult]:
        """The results of all frames that have none yet. Call it at the end of the video."""
        if self._tracker is not None:
            return self._track(keep=0) + self._tracked(self._tracker.flush())
        return [self._result(*found[:3]) for found in self._detect(list(self._waiting))]

    def _receive(self, frame: Frame, prepared: FrameInput | None, position: int | None) -> _Waiting:
        self._position = self._position + 1 if position is None else position
        prepare: Any = self._prepare
        load = partial(prepare, frame.image) if prepared is None else lambda: prepared
        item = _Waiting(self._position, frame, load)
        if self._store is not None:
            self._store.offer(item.position, item.load, max(item.position - self._batch_size, 0))
        return item

    def _detect(self, items: Sequence[_Waiting]) -> list[RawDetections]:
        store = self._store
        states: dict[int, FrameState] = {
            item.position: None if store is None else store.state(item.position) for item in items
        }
        if new := [item for item in items if states[item.position] is None]:
            positions = [item.position for item in new]
            encoded = self._predictor.encode([item.load() for item in new], positions)
            states.update(zip(positions, encoded, strict=True))
        return [
            self._predictor.detect(key, [] if store is None else store.references(position, states))
            for position, key in states.items()
        ]

    def _track(self, keep: int) -> list[FrameResult]:
        """Give the tracker all the held frames but the newest ``keep``."""
        tracker: Any = self._tracker
        results = []
        while len(self._held) > keep:
            item = self._held.popleft()
            detect = partial(self._detect_for_tracker, item)
            results += self._tracked(tracker.push(item.frame.image, item.frame.time, detect))
        return results

    def _detect_for_tracker(self, item: _Waiting) -> FrameDetections:
        def detect() -> RawDetections:
            if item.position not in self._found_ahead:
                batch = [item, *self._held][:: self._step]
                positions = [frame.position for frame in batch]
                self._found_ahead = dict(zip(positions, self._detect(batch), strict=True))
            labels, scores, boxes, features, tracker_scores = self._found_ahead[item.position]
            scores = scores if tracker_scores is None else tracker_scores
            return RawDetections(labels, scores, boxes, features)

        found = detect() if self._journal is None else self._journal.get(item.position, detect)
        return found.labels, found.scores, found.boxes, found.features

    def _tracked(self, frames: list[TrackedFrame]) -> list[FrameResult]:
        return [
            self._result(f.labels, f.scores.astype("f4"), f.boxes.astype("f4"), f.track_ids)
            for f in frames
        ]

    def _result(
        self,
        labels: np.ndarray,
        scores: np.ndarray,
        boxes: np.ndarray,
        tracks: np.ndarray | None = None,
    ) -> FrameResult:
        """The result of the frame that has waited longest."""
        position, frame, _ = self._waiting.popleft()
        return FrameResult(
            position, frame.time, labels, scores, boxes, self._classes, frame.image, tracks
        )

"""Sources that do not wait for their reader: cameras and network streams."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import NamedTuple

import cv2
import numpy as np

from ..utils.errors import UserError
from .damage import Damage
from .frames import DEFAULT_RATE, SQUARE, Frame

MAX_DELAY = 0.5  # seconds that a frame may wait before it is dropped for a newer one
_MAX_WAITING = 32  # frames


class Arrival(NamedTuple):
    time: float  # seconds since the first frame
    due: float  # when a player would show it, by `time.monotonic`
    image: Callable[[], np.ndarray]  # a frame that is dropped is never converted


class LiveSource:
    """Frames that can be read once, until the source ends or ``stop`` is called.

    A thread receives them. If the reader is slower than the source, frames are dropped.

    Args:
        strict: raise a ``UserError`` if the source is lost. Otherwise ``damage`` says so.
        start, end: give only the frames with start <= time < end.
    """

    rate = DEFAULT_RATE  # nominal; each frame carries its own time
    pixel_aspect = SQUARE
    expected_count = None

    def __init__(
        self, name: str, *, strict: bool = True, start: float = 0.0, end: float = math.inf
    ) -> None:
        self.name, self.dropped = name, 0
        self.damage: Damage | None = None
        self._strict, self._start, self._end = strict, start, end
        self._waiting: deque[Arrival] = deque()
        self._changed, self._stopped = threading.Condition(), threading.Event()
        self._ended = False
        self._error: Exception | None = None

    def stop(self) -> None:
        self._stopped.set()
        with self._changed:
            self._changed.notify_all()

    def __iter__(self) -> Iterator[Frame]:
        receiver = threading.Thread(target=self._receive, daemon=True)
        receiver.start()
        count = 0
        try:
            while arrival := self._next():
                count += 1
                yield Frame(arrival.image(), arrival.time)
        finally:
            self.stop()
            receiver.join(1)  # it may be waiting for the network
        if isinstance(self._error, UserError) and count and not self._strict:
            self.damage = Damage(str(self._error), frames_missing=True)
        elif self._error:
            raise self._error
        elif not count:
            raise UserError(f"{self.name} gave no frame")

    def _arrivals(self) -> Generator[Arrival, None, None]:
        """Yield the frames as they come. This runs in the receiving thread."""
        raise NotImplementedError

    def _receive(self) -> None:
        try:
            with closing(self._arrivals()) as arrivals:
                for arrival in arrivals:
                    if self._stopped.is_set() or arrival.time >= self._end - 1e-6:
                        break
                    if arrival.time >= self._start - 1e-6:
                        self._put(arrival)
        except Exception as error:  # the reader raises it
            self._error = error
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def _put(self, arrival: Arrival) -> None:
        with self._changed:
            self._waiting.append(arrival)
            self._changed.notify_all()
            # Frames that come early, as a playlist's segments do, are kept until they are late.
            while self._drop_late() >= _MAX_WAITING and not self._stopped.is_set():
                self._changed.wait(0.01)

    def _next(self) -> Arrival | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._ended or self._stopped.is_set())
            if self._stopped.is_set() or not self._drop_late():
                return None
            self._changed.notify_all()
            return self._waiting.popleft()

    def _drop_late(self) -> int:
        """Drop the frames that have waited too long, except the newest, and count the rest."""
        while len(self._waiting) > 1 and self._waiting[0].due < time.monotonic() - MAX_DELAY:
            self._waiting.popleft()
            self.dropped += 1
        return len(self._waiting)


class Camera(LiveSource):
    """A camera of this computer. OpenCV reads it, because it numbers cameras on every system."""

    def __init__(self, index: int, *, start: float = 0.0, end: float = math.inf) -> None:
        super().__init__(f"camera {index}", start=start, end=end)
        self._capture = cv2.VideoCapture(index)
        if not self._capture.isOpened():
            raise UserError(f"cannot open camera {index}")

    def _arrivals(self) -> Generator[Arrival, None, None]:
        first = None
        try:
            while (grabbed := self._capture.read())[0]:
                now = time.monotonic()
                first = now if first is None else first
                yield Arrival(now - first, now, grabbed[1].view)
        finally:
            self._capture.release()

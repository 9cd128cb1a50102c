"""A log of the detector's raw results, from which a tracker that was stopped is rebuilt."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np


class RawDetections(NamedTuple):
    """One frame's N detections, best first."""

    labels: np.ndarray  # (N,)
    scores: np.ndarray  # (N,)
    boxes: np.ndarray  # (N, 4) x1, y1, x2, y2 in the frame's pixels
    features: np.ndarray | None = None  # (N, D) appearance, if the detector has it
    tracker_scores: np.ndarray | None = None  # (N,) what a tracker gets in the place of `scores`


class Journal:
    """Replays the results in ``path``, and appends those that are not there yet.

    The caller must use a journal only with the video, model and settings that wrote it. The tracker
    then asks for the same frames in the same order.
    """

    def __init__(self, path: Path) -> None:
        path.touch()
        self._file = path.open("r+b")

    def get(self, position: int, detect: Callable[[], RawDetections]) -> RawDetections:
        """The logged result of the frame at ``position``, or else ``detect()``, which is logged."""
        start = self._file.tell()
        if start < os.fstat(self._file.fileno()).st_size:
            if (logged := self._read(position)) is not None:
                return logged
            self._file.seek(start)
            self._file.truncate()
        found = detect()
        arrays = [array for array in found if array is not None]
        for array in (np.array([position, len(arrays)]), *arrays):
            np.save(self._file, array)
        self._file.flush()
        return found

    def close(self) -> None:
        self._file.close()

    def _read(self, position: int) -> RawDetections | None:
        try:
            logged_position, count = np.load(self._file)
            found = RawDetections(*(np.load(self._file) for _ in range(count)))
        except (ValueError, EOFError, TypeError):  # the process was killed while it wrote this
            return None
        return found if logged_position == position else None

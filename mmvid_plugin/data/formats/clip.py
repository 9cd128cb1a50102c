"""What every writer is given: the detections of one video, to be read a frame at a time."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..detection_lines import Detection, Line, read_detection_lines


class Clip:
    """One video's ``detections.jsonl``. It is scanned once for what a format's header states.

    Attributes:
        classes: the given names, then any others in the file.
        stretches: the first and last frame of each unbroken run of frames.
    """

    def __init__(
        self, path: Path, name: str, size: tuple[int, int], classes: Sequence[str] = ()
    ) -> None:
        self.path, self.name = path, _one_line(name)
        self.width, self.height = size
        self.stretches: list[list[int]] = []
        self._track_shift = 0
        found: dict[str, int] = {}
        for line in self.lines():
            if self.stretches and self.stretches[-1][1] == line.frame - 1:
                self.stretches[-1][1] = line.frame
            else:
                self.stretches.append([line.frame, line.frame])
            for detection in line.detections:
                found[detection.name] = detection.label
                self._track_shift |= detection.track == 0
        names = [*classes, *sorted(found, key=found.__getitem__)]
        written = {name: _one_line(name) or "unnamed" for name in names}
        self.classes = list(dict.fromkeys(written.values()))
        positions = {name: i for i, name in enumerate(self.classes)}
        self._labels = {name: positions[text] for name, text in written.items()}

    def lines(self) -> Iterator[Line]:
        return read_detection_lines(self.path)

    def label(self, detection: Detection) -> int:
        """The position of the detection's class in ``classes``."""
        return self._labels[detection.name]

    def track(self, detection: Detection) -> int | None:
        """The detection's track id, counted from 1, since several tools take 0 for no track."""
        return None if detection.track is None else detection.track + self._track_shift


def _one_line(text: str) -> str:
    """Without the characters that would end a line of a list, or that XML forbids."""
    return re.sub("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]", " ", text).strip()

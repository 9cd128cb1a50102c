"""Reading ``detections.jsonl``, which ``infer`` and ``track`` write, a line at a time."""

import math
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from ..utils import limits
from ..utils.errors import UserError
from ..utils.files import decode_json
from .coco_json import Id

FILE_NAME = "detections.jsonl"
_LINE_BYTES = 1000 * limits.BOXES_IN_A_FRAME


class Detection(Struct, gc=False):
    name: str
    score: float
    xyxy: tuple[float, float, float, float]
    label: Id = 0
    track: Id | None = None

    def __post_init__(self) -> None:
        if not math.isfinite(self.score + sum(self.xyxy)):
            raise ValueError("a box or a score is not finite")
        self.name = self.name.strip()
        if self.track is not None and self.track < 0:
            self.track = None

    @property
    def xywh(self) -> tuple[float, float, float, float]:
        x1, y1, x2, y2 = self.xyxy
        return x1, y1, round(x2 - x1, 9), round(y2 - y1, 9)


class Line(Struct, gc=False):
    frame: int
    detections: list[Detection]


def read_detection_lines(path: Path) -> Iterator[Line]:
    """Yield each frame's line, after checking that the frames are in order."""
    previous = -1
    with path.open("rb") as file:
        for number, text in enumerate(iter(lambda: file.readline(_LINE_BYTES), b""), 1):
            if text.isspace():
                continue
            origin = f"{path}, line {number}"
            if len(text) == _LINE_BYTES:
                raise UserError(f"{origin} is longer than the limit of {_LINE_BYTES:,} bytes")
            line = decode_json(text, Line, "a frame's detections", origin)
            limits.require_frame_number(line.frame, origin)
            limits.require_at_most(limits.BOXES_IN_A_FRAME, len(line.detections), "boxes", origin)
            if line.frame <= previous:
                raise UserError(f"{origin}: frame {line.frame} comes after frame {previous}")
            previous = line.frame
            yield line
    if previous < 0:
        raise UserError(f"{path} holds no frames")


def find_detection_files(path: Path) -> dict[str, Path]:
    """The file ``path``, or the files in an output folder, keyed by the name of their video.

    A ``detections.jsonl`` is named after the folder that it is in.
    """
    if not path.is_dir():
        return {path.absolute().parent.name if path.name == FILE_NAME else path.stem: path}
    folders = {file.parent.relative_to(path): file for file in sorted(path.rglob(FILE_NAME))}
    found = {
        folder.as_posix() if folder.parts else path.resolve().name: file
        for folder, file in folders.items()
        if not any(part.startswith(".mmvid") for part in folder.parts)
    }
    if not found:
        raise UserError(f"{path} holds no {FILE_NAME}")
    return found

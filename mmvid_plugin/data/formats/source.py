"""What every reader returns."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...utils.errors import UserError

XYWH = tuple[float, float, float, float]


class Box(NamedTuple):
    name: str
    xywh: XYWH
    track: int | None = None  # unique within the video
    ignored: bool = False


@dataclass(slots=True)
class Image:
    file: str  # an absolute path
    width: int
    height: int
    boxes: list[Box] = field(default_factory=list)
    labeled: bool = True
    marked: bool | None = None  # chosen as a training frame

    def add_boxes(self, boxes: list[Box], width: float, height: float, origin: object) -> None:
        """Add boxes that were drawn on a copy of this image, scaled to fit the image.

        ``width`` and ``height`` are the copy's, or 0 if the label file ``origin`` states none.
        """
        if not (width and height) or (width, height) == (self.width, self.height):
            self.boxes += boxes
            return
        scale_x, scale_y = self.width / width, self.height / height
        if abs(scale_x / scale_y - 1) > 0.02:
            raise UserError(
                f"{origin} is for frames of {width:g}x{height:g}, but {Path(self.file).name} is "
                f"{self.width}x{self.height}: is it another video, or a turned one?"
            )
        for box in boxes:
            x, y, w, h = box.xywh
            self.boxes.append(
                box._replace(xywh=(x * scale_x, y * scale_y, w * scale_x, h * scale_y))
            )


@dataclass
class Video:
    name: str
    images: list[Image]
    split: str | None = None  # "train" or "val", if the source says


@dataclass
class Source:
    classes: list[str]
    videos: list[Video]
    stills: list[Image] = field(default_factory=list)  # extra training images
    frames_dir: Path | None = None  # by default, the folder that holds all the frames
    stills_dir: Path | None = None

    def images(self) -> Iterator[Image]:
        for video in self.videos:
            yield from video.images
        yield from self.stills


def split_named_in(path: Path | str) -> str | None:
    """Return "val" for a path such as ``labels/val`` or ``VisDrone2019-VID-val``, else None."""
    words = set(re.split(r"[\W_]", re.sub(r"20\d\d", " ", str(path).lower())))  # as in val2017
    return "val" if words & {"val", "valid", "validation", "test"} else None


def upright_bounds(
    x1: float, y1: float, x2: float, y2: float, degrees: float = 0, ellipse: bool = False
) -> XYWH:
    """The upright box around a box, or the ellipse inside it, that is turned about its centre."""
    if not degrees or x2 <= x1 or y2 <= y1:
        return x1, y1, round(x2 - x1, 9), round(y2 - y1, 9)
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    spans = ((x2 - x1) * cos, (y2 - y1) * sin), ((x2 - x1) * sin, (y2 - y1) * cos)
    width, height = (round(math.hypot(a, b) if ellipse else a + b, 6) for a, b in spans)
    return (x1 + x2 - width) / 2, (y1 + y2 - height) / 2, width, height

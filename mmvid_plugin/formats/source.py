"""What every reader returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class Box(NamedTuple):
    name: str
    xywh: tuple[float, float, float, float]
    track: int | None = None  # unique within the video
    ignored: bool = False


@dataclass(slots=True)
class Image:
    file: str  # relative to the folder of the frames
    width: int
    height: int
    boxes: list[Box] = field(default_factory=list)
    labeled: bool = True
    marked: bool | None = None  # chosen as a training frame


@dataclass
class Video:
    name: str
    images: list[Image]
    split: str | None = None  # "train" or "val", if the source says


@dataclass
class Source:
    classes: list[str]
    videos: list[Video]
    frames_dir: Path
    stills: list[Image] = field(default_factory=list)  # extra training images
    stills_dir: Path | None = None

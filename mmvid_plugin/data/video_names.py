"""The names of videos, and of the parts that a split cuts them into."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath

# Names of folders and files that belong to a format's layout, and so seldom name a video.
_LAYOUT = re.compile(
    r"annotations|coco|cvat|default|detections|frames?|gt|images|img1|jpegimages|labels|mot|yolo"
    r"|obj_\w+_data|instances_\w+|test|train|val|valid|validation",
    re.IGNORECASE,
)


def is_layout_name(name: str) -> bool:
    """Whether a label format prescribes this name, as it does "gt", "images" or "train"."""
    return bool(_LAYOUT.fullmatch(name))


def final_number(stem: str) -> int | None:
    """The number that a name ends in, if any."""
    digits = re.search(r"\d{1,255}$", stem)
    return int(digits[0]) if digits else None


def part_name(name: str, first: int, stop: int) -> str:
    return f"{name}[{first}:{stop}]"


def whole_video(name: str) -> tuple[str, int]:
    """The video that ``name`` is a part of, and the position at which the part starts."""
    first = 0
    while part := re.fullmatch(r"(.*)\[(\d{1,18}):\d+\]", name):
        name, first = part[1], first + int(part[2])
    return name, first


def match_video(names: Iterable[str], place: PurePath, videos: Iterable[str]) -> str | None:
    """The one of ``videos`` that labels are about, or None.

    Args:
        names: what the labels call their video.
        place: where the labels or their frames are. The folder ``clip`` in ``clip/gt/gt.txt``
            names the video too.
    """
    exact = [form for name in names if name for form in (name, PurePath(name).name)]
    exact += _folders_that_name(place)
    wanted = [*exact, *(PurePath(name).stem for name in exact)]
    known = {video: video for video in videos}
    lower = {video.lower(): video for video in known}
    for name in sorted(wanted, key=lambda name: is_layout_name(PurePath(name).stem)):
        if name and (found := known.get(name) or lower.get(name.lower())):
            return found
    return None


def _folders_that_name(place: PurePath) -> Iterator[str]:
    """The parts of the path, last first, up to the first one that is no layout name."""
    for part in reversed(place.parts):
        yield part
        if not is_layout_name(PurePath(part).stem):
            return

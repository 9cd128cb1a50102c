"""Recognising the outputs of ``mmvid infer`` 0.1, which kept no record of what it wrote."""

from fractions import Fraction
from pathlib import Path

import msgspec

from ..data.detection_lines import FILE_NAME
from ..utils.errors import UserError
from .containers import open_container

# x264 writes its settings into the first frame. These are the preset "superfast" at quality 23.
_X264_SETTINGS = (b" me=dia ", b" subme=1 ", b" crf=23.0 ")


class _Detection(msgspec.Struct, forbid_unknown_fields=True):
    label: int
    name: str
    score: float
    xyxy: tuple[float, float, float, float]
    track: int | None = None


class _Line(msgspec.Struct, forbid_unknown_fields=True):
    frame: int
    time: float
    detections: list[_Detection]


def is_version_1(path: Path) -> bool:
    if path.name == "video.mp4":
        return path.with_name(FILE_NAME).is_file() and _is_version_1_video(path)
    return path.name == FILE_NAME and path.is_file() and _is_version_1_lines(path)


def _is_version_1_lines(path: Path) -> bool:
    """Whether every line is as 0.1 wrote it: with no spaces, and with no frame left out."""
    with path.open("rb") as file:
        try:
            return path.stat().st_size > 0 and all(
                line.startswith(b'{"frame":%d,"time":' % i)
                and msgspec.json.decode(line, type=_Line)
                for i, line in enumerate(file)
            )
        except (msgspec.DecodeError, UnicodeDecodeError):
            return False


def _is_version_1_video(path: Path) -> bool:
    try:
        container = open_container(path)
    except UserError:
        return False
    with container:
        stream = container.streams.video[0]
        first_packet = bytes(next(container.demux(stream)))
        return (
            len(container.streams) == 1
            and (stream.time_base, stream.codec_context.colorspace) == (Fraction(1, 90_000), 6)
            and all(setting in first_packet for setting in _X264_SETTINGS)
        )

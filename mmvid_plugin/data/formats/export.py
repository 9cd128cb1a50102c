"""From ``detections.jsonl`` to the formats of other tools. ``convert`` reads each of them back."""

from collections.abc import Sequence
from pathlib import Path

from . import format_module
from .clip import Clip

# The file or folder that each format becomes.
OUTPUT_NAMES = {"mot": "mot", "cvat": "cvat.xml", "coco": "coco", "yolo": "yolo"}


def export(
    format: str,
    detections: Path,
    folder: Path,
    *,
    name: str,
    size: tuple[int, int],
    classes: Sequence[str] = (),
) -> None:
    """Write one video's detections as ``folder / OUTPUT_NAMES[format]``.

    Memory does not grow with the video's length.

    Args:
        detections: a finished ``detections.jsonl``.
        folder: a staging folder of ``Outputs``, which decides what may be replaced.
        name: the video's, such as "clip.mp4". ``convert`` pairs labels and videos by it.
        size: the width and height of the frames that the boxes are in.
        classes: the model's. Without them, only those that were found are listed.
    """
    clip = Clip(detections, name, size, classes)
    format_module(format).write(clip, folder / OUTPUT_NAMES[format])

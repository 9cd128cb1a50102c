"""From ``detections.jsonl`` to the formats of other tools. ``convert`` reads each of them back."""

from collections.abc import Sequence
from pathlib import Path

from ...utils.errors import UserError
from ...utils.outputs import Outputs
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
    staged: bool = False,
) -> Path:
    """Write one video's detections as ``folder / OUTPUT_NAMES[format]``, and return that path.

    Memory does not grow with the video's length.

    Args:
        detections: a finished ``detections.jsonl``.
        name: the video's, such as "clip.mp4". ``convert`` pairs labels and videos by it.
        size: the width and height of the frames that the boxes are in.
        classes: the model's. Without them, only those that were found are listed.
        staged: ``folder`` is from the caller's own ``Outputs.staged``, which applies the rule for
            what may be replaced. Otherwise it is applied here.
    """
    if format not in OUTPUT_NAMES:
        raise UserError(f"format must be one of {', '.join(OUTPUT_NAMES)}, got {format!r}")
    write, output = format_module(format).write, OUTPUT_NAMES[format]
    if staged:
        write(Clip(detections, name, size, classes), folder / output)
    else:
        with Outputs(folder, "detections", [detections]).staged([output]) as staging:
            write(Clip(detections, name, size, classes), staging / output)
    return folder / output

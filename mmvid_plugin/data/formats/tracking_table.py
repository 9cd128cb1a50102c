"""What the tables of MOT and VisDrone share: rows that begin with a frame's number, from 1."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...utils import limits
from ...utils.errors import UserError
from .footage import image_files
from .numbering import (
    Frames,
    by_name_number,
    by_position,
    frame_at,
    frame_number,
    named_as_by_cvat,
    refuse_strays,
)
from .request import Request
from .source import Image
from .text_table import read_number_table


def read_rows(table: Path, columns: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The (N,) line numbers and the (N, C) values."""
    lines, rows = read_number_table(table, columns)
    most = int(np.unique(rows[:, 0], return_counts=True)[1].max(initial=0))
    limits.require_at_most(limits.BOXES_IN_A_FRAME, most, "boxes in a frame", table)
    return lines, rows


def frames_of_rows(
    table: Path, lines: np.ndarray, numbers: np.ndarray, frames: Frames
) -> list[Image]:
    """The frame that each row is about. A number that no frame has is refused."""
    if len(unknown := np.flatnonzero(~np.isin(numbers, list(frames)))):
        origin = f"{table}, line {lines[unknown[0]]}"
        frame_at(frames, float(numbers[unknown[0]]), origin, " (see --first-frame)")
    return [frames[number] for number in numbers.astype(int).tolist()]


def numbered_from_one(
    request: Request, table: Path, numbers: np.ndarray, images: list[Image], exported: bool = False
) -> Frames:
    """Frames by the numbers in their names, which may start at 0, or else counted from 1.

    Args:
        exported: whether a tool wrote the table that counts the frames, whatever their names.
    """
    first = request.first_frame()
    counted = by_position(images, 1 if first is None else first)
    if first is not None or not (named := by_name_number(images)):
        return counted
    if 0 in named:
        named = {number + 1: image for number, image in named.items()}
    # 000003.jpg is frame 3 in the benchmarks, but frame_000003.jpg may be the first of a part.
    is_part = min(named) > 1 and not Path(images[0].file).stem.isdecimal()
    if named.keys() == counted.keys() or not (exported or is_part) or not _fits(numbers, counted):
        return named
    if _fits(numbers, named) and len(numbers):
        raise UserError(
            f"{table}: the frame numbers may be those in the files' names, or may count the files; "
            f"pass --first-frame N, the labels' number for {Path(images[0].file).name}"
        )
    request.note(f"{table}: the frame numbers are not those in the names, so they count the files")
    return counted


def numbered_by_cvat(
    request: Request, table: Path, numbers: np.ndarray, images: list[Image], own: Path
) -> Frames:
    """CVAT takes an image's name if that is a number, and else counts the exported frames from 1.

    Args:
        images: the frames in the export's ``own`` folder, or those of ``--video``.
    """
    saved = image_files(own)
    if request.first_frame() is not None or not saved:
        return numbered_from_one(request, table, numbers, images, exported=True)
    if Path(images[0].file).parent.resolve() != own.resolve():
        # The export's own frames say where in the video the task starts, and its step.
        if not named_as_by_cvat(saved):
            return numbered_from_one(request, table, numbers, images, exported=True)
        whole = by_position(images)
        return {i: frame_at(whole, frame_number(f) or 0, f) for i, f in enumerate(saved, 1)}
    refuse_strays(images)
    if all(file.stem.isdecimal() for file in saved):
        named = by_name_number(images)
        return (
            named
            if named and _fits(numbers, named)
            else numbered_from_one(request, table, numbers, images)
        )
    ordered = sorted(images, key=lambda image: image.file)
    if ordered != images:
        request.note(
            f"{table}: took the images in CVAT's default order, in which 10 comes before 2; "
            "pass --first-frame 1 to take them in counting order"
        )
    return dict(enumerate(ordered, 1))


def _fits(numbers: np.ndarray, frames: Frames) -> bool:
    return bool(np.isin(numbers, list(frames)).all())


def settle_frames_without_rows(
    request: Request,
    table: Path,
    with_rows: list[Image],
    frames: Frames,
    images: list[Image],
    length_known: bool,
) -> None:
    """Mark the frames that have no row: by default as empty, but outside ``frames`` as unlabelled.

    Args:
        frames: those that the table covers.
        images: all the frames of the video.
        length_known: whether the labels state which frames were looked at.
    """
    numbered, used = set(map(id, frames.values())), set(map(id, with_rows))
    for image in images:
        image.labeled = id(image) in numbered
    request.settle_missing((image for image in frames.values() if id(image) not in used), "empty")
    if len(frames) < len(images):
        request.note(
            f"{table} is for {len(frames)} of the {len(images)} frames; the others are unlabelled"
        )
    covered = [number for number, image in frames.items() if id(image) in used]
    span = max(covered) - min(covered) + 1 if covered else 0
    if not length_known and not request.missing() and 2 * span <= len(frames):
        where = f"only on frames {min(covered)} to {max(covered)}" if covered else "on none"
        request.note(
            f"{table} has boxes {where} of {len(frames)} frames, and the others are taken as "
            "empty. If nobody labelled them, pass --missing unlabeled"
        )

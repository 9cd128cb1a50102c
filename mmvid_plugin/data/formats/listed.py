"""The frames of labels that list their image files: COCO, YouTube-VIS and CVAT for images."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from ...utils.errors import UserError
from .footage import describe_image
from .numbering import (
    are_positions,
    by_position,
    first_number,
    frame_at,
    frame_number,
    has_copies,
    is_from_roboflow,
    sequence_name,
)
from .request import Request
from .source import Image


def sequences(files: Sequence[str]) -> dict[str, list[int]]:
    """For each video among ``files``, the positions of its frames in time order.

    Files in one folder whose names differ only in a final number are one video. Where a frame is
    there several times, each file stands alone.
    """
    groups: dict[str, list[int]] = {}
    for i, file in enumerate(files):
        groups.setdefault(str(PurePosixPath(file).parent / sequence_name(file)), []).append(i)
    videos: dict[str, list[int]] = {}
    for name, rows in groups.items():
        if has_copies([files[i] for i in rows]):
            videos |= {files[i]: [i] for i in rows}
        else:
            videos[name] = sorted(rows, key=lambda i: frame_number(files[i]) or 0)
    return videos


def listed_frames(
    request: Request,
    name: str,
    files: Sequence[str],
    numbers: Sequence[int | None],
    roots: Sequence[Path],
    labels: Path,
    *,
    aliases: Sequence[str] = (),
    from_zero: bool = True,
    is_own_export: bool = False,
) -> tuple[list[Image], list[Image]]:
    """Return all of a video's frames, and those that ``labels`` lists. The others are unlabelled.

    The listed frames are the ``files`` under ``--video`` or, without it, under one of ``roots``.
    Failing that, they are the frames with these ``numbers`` in the video called ``name``.

    Args:
        from_zero: whether the format is known to count frames from 0.
        is_own_export: whether mmvid wrote the labels. See ``are_positions``.
    """
    request.missing()  # --missing is accepted even if the labels omit no frame
    video = request.footage.path
    place = request.footage.find(labels, name, *aliases) if is_own_export else None
    if place and are_positions(numbers, place):
        return _frames_by_number(request, place, files, numbers, labels, from_zero)

    roots = [video] if video else roots
    for root in roots:
        if images := _images_under(root, files):
            return images, images
    if (place := request.footage.find(labels, name, *aliases)) is None:
        root = next((root for root in roots if (root / files[0]).is_file()), roots[0])
        absent = next(file for file in files if not (root / file).is_file())
        raise UserError(
            f"{labels}: cannot find {absent}; "
            "name the folder of the frames, or the videos, with --video"
        )
    names = [Path(file).name for file in files]
    if images := _images_under(place, names):
        return images, images
    if place.is_dir() and (place / names[0]).is_file():
        absent = next(file for file in names if not (place / file).is_file())
        raise UserError(f"{labels}: cannot find {absent} in {place}")
    return _frames_by_number(request, place, files, numbers, labels, from_zero)


def _images_under(root: Path, files: Sequence[str]) -> list[Image]:
    """The images with these names, or an empty list unless all of them are there."""
    if not root.is_dir() or not all((root / file).is_file() for file in files):
        return []
    return [describe_image(root / file) for file in files]


def _frames_by_number(
    request: Request,
    place: Path,
    files: Sequence[str],
    numbers: Sequence[int | None],
    labels: Path,
    from_zero: bool,
) -> tuple[list[Image], list[Image]]:
    """As ``listed_frames``, where the ``numbers`` count the frames of the video at ``place``."""
    known = require_numbers(files, numbers, labels)
    images = request.footage.frames(place, labels)
    first = (
        request.first_frame() if from_zero else first_number(request, known, len(images), labels)
    )
    frames = by_position(images, first or 0)
    chosen = [frame_at(frames, number, labels, " (see --first-frame)") for number in known]
    wanted = set(known)
    if omitted := [image for number, image in frames.items() if number not in wanted]:
        meaning = request.settle_missing(omitted, "unlabeled")
        request.note(
            f"{labels} lists {len(wanted)} of the {len(images)} frames of {place.name}; "
            f"the others are taken as {meaning} (see --missing)"
        )
    return images, chosen


def require_numbers(
    files: Sequence[str | Path], numbers: Sequence[int | None], labels: Path
) -> list[int]:
    """Return ``numbers``, after checking that each file has a frame number of its own."""
    seen: dict[int, str | Path] = {}
    for file, number in zip(files, numbers, strict=True):
        if is_from_roboflow(file):
            raise UserError(
                f"{labels} is from Roboflow, which numbers the frames that it sampled and not the "
                "video's; leave out --video to use the export's own images"
            )
        if number is None:
            raise UserError(f"{labels}: the name {Path(file).name} must end in the frame's number")
        if number in seen:
            raise UserError(f"{labels}: {seen[number]} and {file} are both frame {number}")
        seen[number] = file
    return list(seen)

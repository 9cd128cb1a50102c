"""MOT ground truth: ``frame, id, left, top, width, height, flag, ...`` with frames from 1.

Nine columns (MOT16 and later, CVAT) end in class and visibility. Ten (MOT15) end in world
coordinates. MOTChallenge counts pixels from 1. CVAT, which adds ``labels.txt``, counts them from 0.
"""

import re
from itertools import compress
from pathlib import Path

import numpy as np

from ...utils.errors import UserError
from .clip import Clip
from .numbering import Frames, are_positions, by_position
from .request import Request
from .source import Box, Source, Video, split_named_in
from .text_table import read_lines, read_names, read_number_table, write_lines
from .tracking_table import (
    frames_of_rows,
    numbered_by_cvat,
    numbered_from_one,
    read_rows,
    settle_frames_without_rows,
)

COLUMNS = (
    "frame|frame_id|frame_index",
    "id|track|track_id|target_id",
    "left|bb_left|bbox_left|x",
    "top|bb_top|bbox_top|y",
    "width|bb_width|bbox_width|w",
    "height|bb_height|bbox_height|h",
)
FRAMES_FILE = "frames.csv"  # our addition: the frames that were looked at, which MOT cannot state
PEDESTRIAN = 1
# Person on a vehicle, static person, distractor, reflection. These become ignored regions.
LOOKS_LIKE_A_PEDESTRIAN = (2, 7, 8, 12)
NON_MOTORIZED_VEHICLE = 6  # likewise, in MOT20 only


def read(request: Request) -> Source:
    """The path is a tree of sequences, one sequence, or one ground-truth file."""
    root, videos = request.path, []
    classes: dict[str, None] = {}
    tables = [root] if root.is_file() else _find_tables(request)
    for table in tables:
        folder = table.parent.parent if table.parent.name.lower() == "gt" else table.parent
        inside = folder.relative_to(root) if root in folder.parents else None
        name = inside.as_posix() if inside else folder.name
        info = _read_seqinfo(seqinfo := folder / "seqinfo.ini")
        lines, rows = read_rows(table, COLUMNS)
        if not len(rows) and len(tables) == 1:
            raise UserError(f"{table} holds no rows of numbers")

        own = folder / info.get("imdir", "img1")
        place = request.footage.find(table, name, table.stem, info.get("name", ""))
        images = request.footage.frames(place or own, table)
        labels_file = table.with_name("labels.txt")
        stretches = folder / FRAMES_FILE
        is_own_export = stretches.is_file()
        if is_own_export and request.first_frame() is None and _counts_frames(stretches, place):
            frames = by_position(images, 1)
        elif labels_file.is_file() and not info and (rows.shape[1] > 8 or not len(rows)):
            frames = numbered_by_cvat(request, table, rows[:, 0], images, own)
        else:
            frames = numbered_from_one(request, table, rows[:, 0], images)
        if is_own_export:
            frames = _within_stretches(stretches, frames)
        size = _stated_size(seqinfo, info, frames, request)

        benchmark = re.match(r"MOT\d\d-", info.get("name", folder.name), re.IGNORECASE)
        if (benchmark or info) and not labels_file.is_file():
            rows[:, 2:4] -= 1
        edition = benchmark[0].upper() if benchmark else ""
        names, labels, active = _classes(request, table, lines, rows, edition)
        classes |= dict.fromkeys(names)
        targets = frames_of_rows(table, lines, rows[:, 0], frames)
        for row, image, label, is_active in zip(rows[:, 1:6], targets, labels, active, strict=True):
            track, x, y, width, height = row.tolist()
            if label is not None:
                identity = int(track) if is_active and track >= 0 else None
                image.add_boxes(
                    [Box(label, (x, y, width, height), identity, not is_active)], *size, seqinfo
                )
        length_known = is_own_export or "seqlength" in info
        settle_frames_without_rows(request, table, targets, frames, images, length_known)
        # In clip/mot, as `--format` writes it, the video's name is one level higher.
        above = inside and (inside.parent.parent if inside.name == "mot" else inside.parent)
        videos.append(Video(name, images, split_named_in(above) if above else None))
    return Source(list(classes), videos)


def _find_tables(request: Request) -> list[Path]:
    tables: dict[str, Path] = {}
    found = [file for file in request.files(".txt") if file.name.lower() == "gt.txt"]
    for table in found:
        # MOT17 holds each video three times, once for each public detector.
        tables.setdefault(
            re.sub(r"-(DPM|FRCNN|SDP)(?=/[^/]+$)", "", table.parent.as_posix()), table
        )
    if not tables:
        raise UserError(f"{request.path} holds no gt.txt")
    if copies := len(found) - len(tables):
        request.note(f"{request.path}: skipped {copies} copies of sequences (DPM, FRCNN, SDP)")
    return list(tables.values())


def _read_seqinfo(path: Path) -> dict[str, str]:
    lines = read_lines(path) if path.is_file() else []
    return {
        k.strip().lower(): v.strip() for k, is_set, v in (x.partition("=") for x in lines) if is_set
    }


def _read_stretches(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The line numbers, and the first and last frame of each stretch in our ``frames.csv``."""
    lines, stretches = read_number_table(path, ("first", "last"))
    if not len(lines):
        raise UserError(f"{path} holds no rows of numbers")
    return lines, stretches


def _counts_frames(path: Path, place: Path | None) -> bool:
    """Whether the numbers in our ``frames.csv``, which start at 1, count the files in ``place``."""
    return are_positions([int(_read_stretches(path)[1].max()) - 1], place)


def _within_stretches(path: Path, frames: Frames) -> Frames:
    """Those of ``frames`` that our ``frames.csv`` lists."""
    lines, stretches = _read_stretches(path)
    for ends in stretches.T[:2]:
        frames_of_rows(path, lines, ends, frames)  # refuses a frame that does not exist
    # A frame is in a stretch if more of them have begun than have ended.
    begun = np.searchsorted(np.sort(stretches[:, 0]), list(frames), side="right")
    ended = np.searchsorted(np.sort(stretches[:, 1]), list(frames))
    return dict(compress(frames.items(), begun > ended)) or frames


def _stated_size(
    path: Path, info: dict[str, str], frames: Frames, request: Request
) -> tuple[int, int]:
    """The width and height in ``seqinfo.ini``, or zeros. A wrong ``seqLength`` is refused."""
    stated = {k: info.get(k) or "0" for k in ("imwidth", "imheight", "seqlength")}
    if wrong := [k for k, v in stated.items() if not re.fullmatch(r"\d{1,9}", v)]:
        raise UserError(f"{path}: {wrong[0]} is {stated[wrong[0]]!r}, not a whole number")
    width, height, length = map(int, stated.values())
    if length and length not in (len(frames), max(frames)):
        raise UserError(
            f"{path} is for {length} frames, but there are {len(frames)}: is it another video? "
            "If not, correct its seqLength"
        )
    image = frames[min(frames)]
    if width and height and (width, height) != (image.width, image.height):
        request.note(
            f"{path} says {width}x{height} and the frames are {image.width}x{image.height}, "
            "so the boxes are scaled to fit"
        )
    return width, height


def _classes(
    request: Request, table: Path, lines: np.ndarray, rows: np.ndarray, edition: str
) -> tuple[list[str], list[str | None], list[bool]]:
    """The class names and, for each row, its class (None to leave it out) and whether it counts."""
    labels_file, columns = table.with_name("labels.txt"), rows.shape[1]
    active = rows[:, 6] != 0 if columns > 6 else np.ones(len(rows), bool)
    if len(rows) and not active.any():
        raise UserError(f"{table}: every row has 0 in column 7, which marks it as not to be used")
    categories = np.full(len(rows), -1.0)
    # Column 8 is a class or, in MOT15, a world coordinate. A class is a whole number, and is
    # followed by a visibility of at most 1.
    if columns > 7 and not (rows[:, 7] % 1).any():
        is_visibility = columns < 10 or (abs(rows[:, 8]) <= 1).all()
        categories = rows[:, 7] if is_visibility or labels_file.is_file() else categories
    unnamed = categories < 0
    categories = np.where(unnamed, PEDESTRIAN, categories)
    used = np.unique(categories[active]).tolist()

    if labels_file.is_file():
        names = dict(enumerate(read_names(labels_file), 1))
        if len(names) > 1 and unnamed.any():
            raise UserError(
                f"{table}, line {lines[unnamed][0]} has no class number in column 8, "
                f"but {labels_file} names several classes"
            )
        if (unknown := active & ~np.isin(categories, list(names))).any():
            line, category = lines[unknown][0], categories[unknown][0]
            raise UserError(f"{table}, line {line}: {labels_file} has no class number {category:g}")
    elif edition or used in ([], [PEDESTRIAN]):
        names = {PEDESTRIAN: "pedestrian"} if used else {}
        extra = [NON_MOTORIZED_VEHICLE] if edition == "MOT20-" else []
        active &= categories == PEDESTRIAN
        categories[np.isin(categories, [*LOOKS_LIKE_A_PEDESTRIAN, *extra])] = PEDESTRIAN
    else:
        names = {category: f"class_{category:.0f}" for category in used}
        request.note(f"{table}: to name the classes, list them one a line in {labels_file}")
    labels = list(map(names.get, categories.tolist()))
    if left_out := labels.count(None):
        request.note(f"{table}: left out {left_out:,} boxes of classes that are not scored")
    return list(names.values()), labels, active.tolist()


def write(clip: Clip, folder: Path) -> None:
    """As CVAT writes and imports it, but with the score in the place of the flag."""
    (folder / "gt").mkdir(parents=True)
    write_lines(folder / "gt" / "labels.txt", clip.classes)
    write_lines(
        folder / FRAMES_FILE, ["first,last", *(f"{a + 1},{b + 1}" for a, b in clip.stretches)]
    )
    rows = (
        (
            line.frame + 1,
            clip.track(found) or -1,
            *found.xywh,
            found.score or 1e-6,
            clip.label(found) + 1,
            1,
        )
        for line in clip.lines()
        for found in line.detections
    )
    write_lines(folder / "gt" / "gt.txt", (",".join(map(str, row)) for row in rows))

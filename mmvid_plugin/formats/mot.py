"""MOTChallenge ground truth: ``frame, id, left, top, width, height, flag, ...`` with frames from 1.

Nine columns (MOT16 and later, CVAT) end in class and visibility. Ten (MOT15) end in world
coordinates. Coordinates are kept as they are.
"""

import re
from pathlib import Path

from ..errors import UserError, note
from ..video import IMAGE_SUFFIXES, list_files
from .frames import describe_image, extract_frames
from .source import Box, Image, Source, Video
from .text_table import read_lines, read_number_rows

COLUMNS = (
    "frame|frame_id",
    "id|track|track_id",
    "left|bb_left|x",
    "top|bb_top|y",
    "width|bb_width|w",
    "height|bb_height|h",
)
PEDESTRIAN = 1
# Person on a vehicle, static person, distractor, reflection: neither rewarded nor punished.
LOOKS_LIKE_A_PEDESTRIAN = {2, 7, 8, 12}


def read(path: Path, video: Path | None, staging: Path) -> Source:
    """``path`` is a tree of sequences, one sequence, or one ground-truth file."""
    tables = [path] if path.is_file() else _find_tables(path)
    if video is not None:
        if len(tables) > 1:
            raise UserError(f"--video goes with one sequence, and {path} holds {len(tables)}")
        frames_dir = staging / "frames"
        videos = [Video(video.stem, extract_frames(video, frames_dir, video.stem))]
    else:
        folders = [table.absolute().parent.parent for table in tables]
        frames_dir = path.absolute() if folders[0].is_relative_to(path.absolute()) else folders[0]
        videos = [_sequence(f, table, frames_dir) for f, table in zip(folders, tables, strict=True)]

    classes: dict[str, None] = {}
    for table, sequence in zip(tables, videos, strict=True):
        classes |= dict.fromkeys(_add_boxes(table, sequence.images))
    return Source(list(classes), videos, frames_dir)


def _find_tables(root: Path) -> list[Path]:
    tables: dict[str, Path] = {}
    found = sorted(root.rglob("[gG][tT].[tT][xX][tT]"))
    for table in found:
        # MOT17 holds each video three times, once for each public detector.
        tables.setdefault(
            re.sub(r"-(DPM|FRCNN|SDP)(?=/[^/]+$)", "", table.parent.as_posix()), table
        )
    if not tables:
        raise UserError(f"{root} holds no gt.txt")
    if len(tables) < len(found):
        note(f"{root}: skipped {len(found) - len(tables)} copies of sequences (DPM, FRCNN, SDP)")
    return list(tables.values())


def _sequence(folder: Path, table: Path, frames_dir: Path) -> Video:
    info = folder / "seqinfo.ini"
    lines = read_lines(info) if info.is_file() else []
    settings = {k.strip().lower(): v.strip() for k, _, v in (x.partition("=") for x in lines)}
    images_dir = folder / settings.get("imdir", "img1")
    files = list_files(images_dir, IMAGE_SUFFIXES) if images_dir.is_dir() else []
    if not files:
        raise UserError(f"{table} has no frames in {images_dir}; name its video with --video")
    numbers = [int(file.stem) for file in files if file.stem.isdecimal()]
    if len(numbers) == len(files) and numbers[-1] - min(numbers[0], 1) + 1 != len(files):
        raise UserError(
            f"{images_dir} lacks frames: it has {len(files)}, the last {files[-1].name}"
        )
    name = folder.name if folder == frames_dir else folder.relative_to(frames_dir).as_posix()
    split = folder.parent.name.lower() if folder.parent.name.lower() == "val" else None
    return Video(name, [describe_image(file, frames_dir) for file in files], split)


def _add_boxes(table: Path, images: list[Image]) -> list[str]:
    """Add the table's rows to the frames, and return the class names."""
    rows = read_number_rows(table, COLUMNS)
    if not rows:
        raise UserError(f"{table} holds no rows of numbers")
    labels_file = table.with_name("labels.txt")
    own_names = labels_file.is_file()
    categories = [
        int(row[7]) if len(row) in (8, 9) and row[7] >= 0 else PEDESTRIAN for _, row in rows
    ]
    active = [len(row) < 7 or row[6] != 0 for _, row in rows]
    used = sorted({category for category, on in zip(categories, active, strict=True) if on})
    if own_names:
        names = dict(enumerate(filter(None, map(str.strip, read_lines(labels_file))), 1))
    elif used == [PEDESTRIAN]:
        names = {PEDESTRIAN: "pedestrian"}
    elif used:
        names = {category: f"class_{category}" for category in used}
        note(f"{table}: to name the classes, list them one a line in {labels_file}")
    else:
        raise UserError(f"{table}: every row has 0 in column 7, which marks it as not to be used")

    for (line, row), category, on in zip(rows, categories, active, strict=True):
        if row[0] % 1 or not 1 <= row[0] <= len(images):
            raise UserError(
                f"{table}, line {line}: there is no frame {row[0]:g}. "
                f"MOT counts frames from 1, and the video has {len(images)}"
            )
        if not own_names and used == [PEDESTRIAN] and category in LOOKS_LIKE_A_PEDESTRIAN:
            category = PEDESTRIAN
        if category in names:
            track = int(row[1]) if on and row[1] >= 0 else None
            box = Box(names[category], (row[2], row[3], row[4], row[5]), track, ignored=not on)
            images[int(row[0]) - 1].boxes.append(box)
        elif on:
            raise UserError(f"{table}, line {line}: {labels_file} has no class number {category}")
    return list(names.values())

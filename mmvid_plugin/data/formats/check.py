"""What a CocoVID file holds, and what is wrong with it."""

from collections.abc import Iterator

import numpy as np

from ...evaluation.motion import MOTION_CLASSES, motion_iou
from ...utils.errors import UserError
from ...utils.progress import progress
from ...utils.text import counted
from ..annotations import NO_TRACK, Annotations
from ..class_names import name_key
from .footage import describe_image


def summary(table: Annotations) -> list[str]:
    """Lines that count the frames, boxes and tracks, and give the mix of motion."""
    objects = ~table.ignored
    tracked = objects & (table.tracks != NO_TRACK)
    identities = np.stack([table.videos[table.frames], table.tracks, table.labels], 1)
    tracks = np.bincount(np.unique(identities[tracked], axis=0)[:, 2], minlength=len(table.classes))
    boxes = np.bincount(table.labels[objects], minlength=len(table.classes))
    # A track that changes class counts once, and so does a region that is ignored for many classes.
    track_count = len(np.unique(identities[tracked, :2], axis=0))
    regions = np.unique(np.column_stack([table.frames, table.boxes])[table.ignored], axis=0)
    lines = [
        f"{table.path}: {counted(len(table.video_names), 'videos')}, "
        f"{counted(len(table), 'frames')} ({table.labeled.sum():,} labelled), "
        f"{counted(int(boxes.sum()), 'boxes')}, {counted(track_count, 'tracks')}, "
        f"{counted(len(regions), 'ignored regions')}"
    ]
    width = max(map(len, (*table.classes, "class")))
    lines.append(f"  {'class':{width}} {'boxes':>10} {'tracks':>8}")
    rows = zip(table.classes, boxes, tracks, strict=True)
    lines += [f"  {name:{width}} {count:10,} {identified:8,}" for name, count, identified in rows]
    if (motion := motion_iou(table)) is None:
        return [*lines, "  motion: unavailable, since no track id spans frames"]
    motion = motion[tracked]
    fractions = {
        name: ((a <= motion) & (motion <= b)).mean() for name, (a, b) in MOTION_CLASSES.items()
    }
    return [
        *lines,
        "  motion: " + ", ".join(f"{fraction:.0%} {name}" for name, fraction in fractions.items()),
    ]


def problems(table: Annotations) -> Iterator[str]:
    """Yield a line for each problem, which names the file and the frame."""
    spellings: dict[str, str] = {}
    for name in table.classes:
        if (other := spellings.setdefault(name_key(name), name)) != name:
            yield f"{table.path}: {other!r} and {name!r} are one class; convert cocovid joins them"
    for frame, problem in (*_frame_problems(table), *_box_problems(table)):
        place = f"{table.file_names[frame].decode()} (frame {table.frame_ids[frame]})"
        yield f"{table.path}: {place}: {problem}"


def shared_frames(train: Annotations, val: Annotations) -> Iterator[str]:
    """Yield a line for each frame that is in both splits."""
    if train.frames_dir.resolve() == val.frames_dir.resolve():
        for name in np.intersect1d(train.file_names, val.file_names):
            yield f"{val.path}: {name.decode()}: this frame is in {train.path.name} too"


def _frame_problems(table: Annotations) -> Iterator[tuple[int, str]]:
    for frame in progress(range(len(table)), "Checking frames"):
        try:
            image = describe_image(table.frame_path(frame))
        except FileNotFoundError:
            yield frame, f"no such file in {table.frames_dir}"
        except (UserError, OSError):
            yield frame, "damaged, or not an image"
        else:
            height, width = table.sizes[frame]
            if width and (image.width, image.height) != (width, height):
                yield frame, f"the image is {image.width}x{image.height}, not {width}x{height}"


def _box_problems(table: Annotations) -> Iterator[tuple[int, str]]:
    for frame in table.dropped:
        yield frame, "an inverted or empty box"
    sizes = table.sizes[table.frames, ::-1]
    outside = (table.boxes[:, 2:] <= 0) | ((table.boxes[:, :2] >= sizes) & (sizes > 0))
    for frame in table.frames[outside.any(1)]:
        yield frame, "a box wholly outside the image"
    for frame in np.unique(table.frames[~table.labeled[table.frames]]):
        yield frame, "boxes on a frame that is marked as unlabelled"
    rows = np.column_stack([table.frames, table.labels, table.boxes])
    distinct, counts = np.unique(rows, axis=0, return_counts=True)
    for frame in distinct[counts > 1, 0].astype(int):
        yield frame, "the same box twice"

    tracked = np.flatnonzero((table.tracks != NO_TRACK) & ~table.ignored)
    order = tracked[np.argsort(table.tracks[tracked], kind="stable")]
    before, after = order[:-1], order[1:]
    same = table.tracks[before] == table.tracks[after]
    same &= table.videos[table.frames[before]] == table.videos[table.frames[after]]
    for i in after[same & (table.frames[before] == table.frames[after])]:
        yield table.frames[i], f"track {table.tracks[i]} has two boxes"
    for i in after[same & (table.labels[before] != table.labels[after])]:
        yield (
            table.frames[i],
            f"track {table.tracks[i]} changes class to {table.classes[table.labels[i]]}",
        )

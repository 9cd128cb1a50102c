"""Matching ``detections.jsonl`` to annotations: its videos and classes by name, and its frames."""

from array import array
from pathlib import Path, PurePosixPath

import numpy as np

from ..utils.errors import UserError, note
from .annotations import NO_TRACK, Annotations
from .class_names import name_indices, unmatched_names
from .coco_json import Columns
from .detection_lines import find_detection_files, read_detection_lines
from .video_names import final_number, match_video, whole_video


def read_matched_lines(path: Path, table: Annotations) -> Columns:
    """``frames``, ``labels``, ``boxes``, ``scores`` and ``tracks``, as indices into ``table``.

    Frames and classes that the annotations lack are left out.
    """
    names: dict[str, int] = {}
    parts = []
    for file, videos in _videos_by_file(path, table).items():
        # For each box, `integers` has its line, class and track, and `floats` its box and score.
        numbers, integers, floats = array("q"), array("q"), array("d")
        for position, line in enumerate(read_detection_lines(file)):
            numbers.append(line.frame)
            for found in line.detections:
                track = NO_TRACK if found.track is None else found.track
                integers.extend((position, names.setdefault(found.name, len(names)), track))
                floats.extend((*found.xyxy, found.score))
        frame_of_line = np.full(len(numbers), -1)
        for video in videos:
            frames, lines = _lines_of_video(table, video, np.array(numbers), file)
            frame_of_line[lines] = frames
        ids, values = np.array(integers).reshape(-1, 3), np.array(floats).reshape(-1, 5)
        ids[:, 0] = frame_of_line[ids[:, 0]]
        parts.append((ids[ids[:, 0] >= 0], values[ids[:, 0] >= 0]))

    ids, values = map(np.concatenate, zip(*parts, strict=True))
    classes = name_indices(names, table.classes)
    if unknown := unmatched_names(names, table.classes):
        if len(unknown) == len(names):
            raise UserError(
                f"{path} has the classes {unknown}, and {table.path} has only {list(table.classes)}"
            )
        note(f"{path}: left out the classes that {table.path} lacks: {', '.join(unknown)}")
    keep = classes[ids[:, 1]] >= 0
    return dict(
        frames=ids[keep, 0],
        labels=classes[ids[keep, 1]],
        boxes=values[keep, :4],
        scores=values[keep, 4],
        tracks=ids[keep, 2],
    )


def _videos_by_file(path: Path, table: Annotations) -> dict[Path, list[int]]:
    """The table's videos that each file is about. There are several after a split by frames."""
    files = find_detection_files(path)
    names = [whole_video(name)[0] for name in table.video_names]
    if not names:
        raise UserError(f"{table.path} lists no frames")
    if len(files) == len(set(names)) == 1:
        return {next(iter(files.values())): list(range(len(names)))}
    videos: dict[Path, list[int]] = {}
    for video, name in enumerate(names):
        frame = table.frame_path(table.video_starts[video])
        key = match_video([name], PurePosixPath(name), files) or match_video(
            [], frame.parent, files
        )
        if key is None:
            raise UserError(
                f"{path} has no detections for the video {name!r} of {table.path}; "
                "give the output folder of a run on all of its videos"
            )
        own = videos.setdefault(files[key], [])
        if own and names[own[0]] != name:
            raise UserError(f"{files[key]} may be of the video {names[own[0]]!r} or of {name!r}")
        own.append(video)
    return videos


def _lines_of_video(
    table: Annotations, video: int, numbers: np.ndarray, file: Path
) -> tuple[np.ndarray, np.ndarray]:
    """The video's frames that have a line, and those lines. ``numbers`` are the lines' frames."""
    frames = np.arange(*table.video_starts[video : video + 2])
    name, first = whole_video(table.video_names[video])
    if name == table.video_names[video] and len(frames) == len(numbers) == numbers[-1] + 1:
        return frames, numbers  # a run on these very frames, whatever their ids

    wanted = first + table.frame_ids[frames]
    # convert numbers a folder's frames from 0. If the files' names have other numbers, the frames
    # were picked from a longer video, and the lines may be of that video.
    named = [final_number(PurePosixPath(file.decode()).stem) for file in table.file_names[frames]]
    shifts = {n - t for n, t in zip(named, wanted.tolist(), strict=True) if n is not None}
    picked = shifts not in (set(), {0}, {1}) and max(n or 0 for n in named) <= numbers[-1] + 1
    may_count_from_one = not first and table.frame_ids.min() == 1  # lines count from 0
    if picked or may_count_from_one:
        raise UserError(
            f"{file} has {len(numbers)} frames, and {table.path} does not say which of them the "
            f"{len(frames)} of {name!r} are; run the model on those frames' folder"
        )
    present = np.isin(wanted, numbers)
    if len(absent := wanted[~present & table.labeled[frames]]):
        raise UserError(
            f"{file} has no line for frame {absent[0]} of {name!r}: is it another video?"
        )
    return frames[present], np.searchsorted(numbers, wanted[present])

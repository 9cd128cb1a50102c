"""Dividing videos between training and validation."""

import hashlib
from dataclasses import replace
from itertools import groupby

from ...utils.errors import UserError
from ..video_names import part_name
from .numbering import is_from_roboflow, original_stem
from .source import Video


def split_by_video(videos: list[Video], fraction: float) -> list[Video]:
    """Hold out whole videos. The choice depends on their names alone."""
    if not 0 < fraction < 1:
        raise UserError(f"--val-fraction must be between 0 and 1, got {fraction}")
    names = sorted(set(map(_origin, videos)), key=lambda n: hashlib.sha256(n.encode()).digest())
    if len(names) < 2:
        raise UserError("--val-fraction needs two or more videos; split one with --val-frames A:B")
    held_out = set(names[: min(max(round(fraction * len(names)), 1), len(names) - 1)])
    return [replace(v, split="val" if _origin(v) in held_out else "train") for v in videos]


def _origin(video: Video) -> str:
    """The video's name. Roboflow's copies of one picture get the same, so they stay together."""
    file = video.images[0].file
    return original_stem(file) if len(video.images) == 1 and is_from_roboflow(file) else video.name


def split_by_frames(videos: list[Video], val: slice | None, train: slice | None) -> list[Video]:
    """Cut every video by frame position. By default, all frames outside ``val`` are for training.

    Each unbroken stretch becomes a video of its own, so that no clip reaches across a cut.
    Without ``val``, the videos that the source gives for validation stay as they are.
    """
    parts = []
    for video in videos:
        if video.split == "val" and not val:
            parts.append(video)
            continue
        positions = range(len(video.images))
        splits: list[str | None] = [None if train else "train"] * len(positions)
        if train and val and set(positions[train]) & set(positions[val]):
            raise UserError("--train-frames and --val-frames overlap")
        for name, chosen in (("train", train), ("val", val)):
            if chosen:
                splits[chosen] = [name] * len(positions[chosen])
        for split, group in groupby(positions, splits.__getitem__):
            first, *rest = group
            stop = first + len(rest) + 1
            if split:
                parts.append(
                    Video(part_name(video.name, first, stop), video.images[first:stop], split)
                )
    for name, chosen in (("val", val), ("train", train)):
        if chosen and not any(part.split == name for part in parts):
            longest = max(len(video.images) for video in videos)
            raise UserError(f"--{name}-frames selects no frame: the longest video has {longest}")
    return parts

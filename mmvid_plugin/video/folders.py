"""Finding the videos in a folder, among whatever else is kept there."""

import re
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import av

from ..utils.errors import UserError
from .containers import main_stream, open_container
from .image_files import IMAGE_SUFFIXES, list_files

# A file with one of these suffixes is meant as a video, so it is an error if it does not open.
VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".flv"),
    *(".ts", ".mts", ".m2ts", ".3gp", ".ogv", ".mxf"),
}
_LABEL_SUFFIXES = {".txt", ".xml", ".json", ".csv"}  # there may be one for each frame
_FEW_PICTURES = 9


class Contents(NamedTuple):
    videos: dict[str, Path]  # files or folders of frames, by name. One alone has the name "".
    skipped: list[Path]


def find_videos(path: Path) -> dict[str, Path]:
    """The video files or frame folders in a folder, by name. One video alone has the name ""."""
    return survey(path).videos


def survey(path: Path) -> Contents:
    """The videos at ``path``, and the entries that were skipped.

    A folder holds video files, or folders of frames, or is itself the frames of one video.
    """
    if not path.exists():
        raise UserError(f"{path} does not exist")
    if not path.is_dir():
        return Contents({"": path}, [])
    entries = list_files(path)
    images = [entry for entry in entries if entry.suffix.lower() in IMAGE_SUFFIXES]
    files = [entry for entry in entries if is_video(entry)]
    if images and _are_frames(images, files):
        return Contents({"": path}, files)
    videos = files or [
        entry
        for entry in entries
        if entry.is_dir() and len(list_files(entry, IMAGE_SUFFIXES)) > len(images)
    ]
    if not videos and images:
        return Contents({"": path}, [])
    if not videos:
        raise UserError(f"{path} holds neither videos nor images")
    by_stem = {video.stem: video for video in files}
    by_name = by_stem if len(by_stem) == len(videos) else {video.name: video for video in videos}
    taken = set(videos)
    return Contents(by_name, [entry for entry in entries if entry not in taken])


def is_video(path: Path) -> bool:
    """Whether a file is named as a video, or FFmpeg finds more than one frame in it."""
    suffix = path.suffix.lower()
    if suffix in IMAGE_SUFFIXES or suffix in _LABEL_SUFFIXES or path.is_dir():
        return False
    if suffix in VIDEO_SUFFIXES:
        return True
    try:
        with open_container(path) as container:
            packets = (packet for packet in container.demux(main_stream(container)) if packet.size)
            return len(list(islice(packets, 2))) == 2
    except (UserError, av.FFmpegError):
        return False


def _are_frames(images: list[Path], videos: list[Path]) -> bool:
    """Whether ``images`` are the frames of one video: many, and numbered alike.

    Those named like the ``videos`` beside them are thumbnails or photos, and do not count.
    """
    of_videos = {_without_numbers(video) for video in videos}
    kinds = Counter(kind for kind in map(_without_numbers, images) if kind not in of_videos)
    return max(kinds.values(), default=0) > max(_FEW_PICTURES, len(videos))


def _without_numbers(path: Path) -> str:
    return re.sub(r"\d+", "#", path.stem.lower())

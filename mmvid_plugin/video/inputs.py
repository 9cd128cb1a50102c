"""The videos that a command line names: files, folders, patterns, addresses and cameras."""

import glob
import hashlib
import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..utils.addresses import is_address
from ..utils.errors import DamagedFrameError, UserError, note
from ..utils.files import sha256
from ..utils.outputs import has_record
from .containers import DEFAULT_TIMEOUT, shown
from .damage import Damage
from .folders import is_video, survey
from .frames import DEFAULT_RATE, Frame
from .image_files import IMAGE_SUFFIXES, ImageFiles, counting_order
from .live import Camera, LiveSource
from .network import open_address
from .reading import images_at
from .video_file import VideoFile


class ReadableImages(ImageFiles):
    """The images from ``start`` to ``end``. Those that cannot be read are left out, and named."""

    def __init__(self, paths: list[Path], start: float, end: float) -> None:
        numbers = [i for i in range(len(paths)) if start <= float(i / DEFAULT_RATE) < end]
        if not numbers:
            raise UserError(f"{paths[0].parent} has no frames from {start:g} s on")
        super().__init__([paths[i] for i in numbers], [float(i / DEFAULT_RATE) for i in numbers])
        self.damage: Damage | None = None

    def __iter__(self) -> Iterator[Frame]:
        errors = []
        for position, time in enumerate(self.times):
            try:
                yield Frame(self._read(position), time)
            except DamagedFrameError as error:
                errors.append(error)
        if len(errors) == len(self.paths):
            raise errors[0]
        if errors:
            more = f", and {len(errors) - 1:,} more frames are missing" if errors[1:] else ""
            self.damage = Damage(f"{errors[0]}{more}", frames_missing=True)

    def pick(self, positions: set[int]) -> Iterator[np.ndarray]:
        return map(self._nearest_readable, sorted(positions))

    def _nearest_readable(self, position: int) -> np.ndarray:
        """The image at ``position``, or else the first readable one after it, or else before it."""
        for other in (*range(position, len(self.paths)), *range(position - 1, 0, -1)):
            try:
                return self._read(other)
            except DamagedFrameError:
                continue
        return self._read(0)


Opened = VideoFile | ReadableImages | LiveSource


@dataclass(frozen=True)
class Input:
    """One video. ``name`` is that of its folder of results."""

    location: Path | str | int  # a file or a folder of frames, an address, or a camera's number
    name: str

    def __str__(self) -> str:
        return f"camera {self.location}" if isinstance(self.location, int) else shown(self.location)

    @property
    def file_name(self) -> str:
        """The video's name with its suffix, as label formats state it."""
        return (
            Path(os.path.abspath(self.location)).name
            if isinstance(self.location, Path)
            else self.name
        )

    def open(
        self, start: float = 0.0, end: float = math.inf, timeout: float = DEFAULT_TIMEOUT
    ) -> Opened:
        """The frames. Damaged ones are skipped, and after reading, ``damage`` describes them."""
        if isinstance(self.location, int):
            return Camera(self.location, start=start, end=end)
        if isinstance(self.location, str):
            return open_address(self.location, strict=False, start=start, end=end, timeout=timeout)
        if images := images_at(self.location):
            return ReadableImages(images, start, end)
        return VideoFile(self.location, strict=False, start=start, end=end)

    def size(self) -> int:
        """The size in bytes, as an estimate of the work. It is 0 for an address or a camera."""
        if not isinstance(self.location, Path) or not self.location.exists():
            return 0
        files = self.location.iterdir() if self.location.is_dir() else [self.location]
        return sum(file.stat().st_size for file in files if file.is_file())


def fingerprint(frames: Opened) -> str | None:
    """A digest of the frames, which stays the same if the file moves. None for a live source."""
    digest = hashlib.sha256()
    if isinstance(frames, LiveSource):
        return None
    if isinstance(frames, ImageFiles):
        for path, time in zip(frames.paths, frames.times, strict=True):
            digest.update(f"{time} {os.access(path, os.R_OK) and sha256(path)}".encode())
        return digest.hexdigest()
    digest.update(f"{frames.start} {frames.end}".encode())
    with frames.open() as container:
        # A playlist's own bytes, and an address, say little about the frames.
        if isinstance(frames.location, str) or container.format.name in ("hls", "dash", "concat"):
            digest.update(
                f"{shown(frames.location)} {container.size} {container.duration}".encode()
            )
            digest.update(next(frames.pick({0})).tobytes())
        else:
            digest.update(sha256(frames.location).encode())
    return digest.hexdigest()


def find_inputs(sources: Sequence[str], quiet: bool = False) -> tuple[list[Input], bool]:
    """The videos, each with a name of its own, and whether the sources name just one video.

    A source that cannot be read is among them, and fails when it is opened.
    """
    found: dict[object, Input] = {}
    is_single = len(sources) == 1
    for source in sources:
        inputs, skipped, is_group = _expand(source)
        is_single &= not is_group
        if skipped and not quiet:
            names = ", ".join(path.name for path in skipped[:10])
            more = f" and {len(skipped) - 10:,} more" if len(skipped) > 10 else ""
            note(f"{source}: skipped {names}{more}")
        for item in inputs:
            place = item.location
            found.setdefault(os.path.abspath(place) if isinstance(place, Path) else place, item)
    return _with_distinct_names(list(found.values())), is_single


def _expand(source: str) -> tuple[list[Input], list[Path], bool]:
    """A source's videos, what was skipped, and whether it is a group of videos."""
    if is_address(source):
        last_part = shown(source).rstrip("/").rpartition("/")[2]
        name = re.sub(r"\.[A-Za-z]\w{1,3}$", "", last_part)
        return [Input(source, re.sub(r"[^\w.-]+", "_", name).strip(".") or "stream")], [], False
    if os.path.lexists(source):
        return _expand_path(Path(source))
    if source.isdecimal():
        return [Input(int(source), f"camera_{source}")], [], False
    if not re.search(r"[*?[]", source):
        return _expand_path(Path(source))
    matches = map(Path, glob.glob(os.path.expanduser(source), recursive=True))
    inputs, skipped = [], []
    for path in sorted(matches, key=lambda path: (path.parent, counting_order(path))):
        if _is_a_result(path):
            continue
        if path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES or is_video(path):
            inside, passed_over, _ = _expand_path(path)
            inputs += inside
            skipped += passed_over
        else:
            skipped.append(path)
    if not inputs:
        raise UserError(f"no video matches {source}")
    return inputs, skipped, True


def _expand_path(path: Path) -> tuple[list[Input], list[Path], bool]:
    whole = Path(os.path.abspath(path))
    alone = [Input(path, whole.name if path.is_dir() else whole.stem)]
    try:
        videos, skipped = survey(path)
    except UserError:
        return alone, [], False
    if "" in videos:
        return alone, skipped, False
    return [Input(video, name) for name, video in videos.items()], skipped, True


def _is_a_result(path: Path) -> bool:
    """Whether mmvid wrote this. Patterns skip such paths, so a rerun finds the same videos."""
    if path.is_dir():
        return has_record(path / "video.mp4")
    return has_record(path) or path.name.startswith("video.partial.")


def _with_distinct_names(inputs: list[Input]) -> list[Input]:
    """Names that clash get their folder in front, then their suffix, then a number."""
    for longer in (_with_folder, _with_suffix):
        counts = Counter(item.name.casefold() for item in inputs)
        groups: dict[str, list[Path]] = {}
        for item in inputs:
            if counts[item.name.casefold()] > 1 and isinstance(item.location, Path):
                groups.setdefault(item.name.casefold(), []).append(item.location)
        inputs = [
            replace(item, name=longer(item.name, item.location, groups[item.name.casefold()]))
            if isinstance(item.location, Path) and item.name.casefold() in groups
            else item
            for item in inputs
        ]
    taken: set[str] = set()
    for i, item in enumerate(inputs):
        names = (f"{item.name}_{n}" if n > 1 else item.name for n in range(1, len(inputs) + 1))
        inputs[i] = replace(item, name=next(name for name in names if name.casefold() not in taken))
        taken.add(inputs[i].name.casefold())
    return inputs


def _with_folder(name: str, path: Path, namesakes: list[Path]) -> str:
    shared = os.path.commonpath([os.path.abspath(other.parent) for other in namesakes])
    return "_".join((*Path(os.path.abspath(path.parent)).relative_to(shared).parts, name))


def _with_suffix(name: str, path: Path, _namesakes: list[Path]) -> str:
    return name if path.is_dir() else name + path.suffix

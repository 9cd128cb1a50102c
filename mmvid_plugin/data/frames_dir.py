"""Where a data folder's frames are, also after the folder was moved or copied.

Frames inside the folder move with it. For frames outside it, ``info`` holds a relative path, which
stays right when a whole project moves, and an absolute one, which stays right when the data folder
moves alone. The size of one frame distinguishes them from other files of the same names.
"""

import filecmp
import os
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from ..utils.errors import note

_LEVELS_SEARCHED = 4  # how far above a data folder its project's folder may be


def describe_outer_frames(frames_dir: Path, folder: Path, sample: str) -> dict[str, Any]:
    """The ``info`` of a data ``folder`` whose frames stay in the user's ``frames_dir``.

    ``sample`` is the file name of one frame, whose size is recorded.
    """
    place = frames_dir.resolve()
    same_drive = place.drive == folder.resolve().drive
    relative = Path(os.path.relpath(place, folder.resolve())) if same_drive else place
    info: dict[str, Any] = dict(frames_dir=relative.as_posix(), absolute_frames_dir=str(place))
    if (place / sample).is_file():
        info["sample_frame"] = dict(file_name=sample, bytes=(place / sample).stat().st_size)
    return info


def find_frames_dir(path: Path, info: dict[str, Any], samples: Sequence[str]) -> Path:
    """The folder that the file names in ``path`` are relative to. ``samples`` are some of them."""
    folder, stated = path.parent, info.get("frames_dir")
    if not isinstance(stated, str):
        return folder / "frames" if (folder / "frames").is_dir() else folder

    def holds_frames(place: Path) -> bool:
        return bool(samples) and all(os.path.isfile(place / name) for name in samples)

    if isinstance(absolute := info.get("absolute_frames_dir"), str):
        candidates = [(folder / stated).resolve(), Path(absolute)]
        candidates = [place for place in candidates if holds_frames(place)] or candidates
        return next(
            (p for p in candidates if _has_sample(p, info.get("sample_frame"))), candidates[0]
        )
    if not PureWindowsPath(stated).root:  # relative: it starts like neither /a nor C:/a
        return folder / stated

    # An absolute path alone, as mmvid 0.1 wrote it.
    original = Path(stated)
    for place in filter(holds_frames, _candidates_after_a_move(folder.resolve(), stated)):
        if not holds_frames(original):
            note(f"{path}: the frames are no longer in {original}; reading those in {place}")
            return place
        if place == original:
            continue
        if all(filecmp.cmp(place / name, original / name, shallow=False) for name in samples):
            return place  # a copy of the project reads its own frames
    return original


def _has_sample(place: Path, sample: Any) -> bool:
    try:
        return (place / sample["file_name"]).stat().st_size == sample["bytes"]
    except (OSError, LookupError, TypeError, ValueError):
        return False


def _candidates_after_a_move(folder: Path, stated: str) -> Iterator[Path]:
    """Each ending of the old path, below the data folder and below the folders that hold it."""
    parts = PureWindowsPath(stated).parts[1:]
    projects = [folder, *folder.parents][: _LEVELS_SEARCHED + 1]
    for project in projects:
        yield from (project.joinpath(*parts[start:]) for start in range(len(parts)))
    yield from projects  # the frames were right in a project's folder, which was renamed

"""From labels in any supported format to a data folder."""

import os
import re
import shutil
from pathlib import Path

from ...utils.errors import UserError
from ...utils.limits import BOXES_IN_A_FRAME, require_at_most
from ..class_names import name_key
from . import format_module
from .archives import find_zips, unpack, without_wrapper
from .data_folder import FILES, folder_name, staged_folder, write_data_folder
from .footage import Footage
from .request import Request
from .source import Source
from .splits import split_by_frames, split_by_video

_FORMATS_WITH_OWN_FRAMES = ("ilsvrc", "yto")
# `--format` writes labels at these paths, below a folder that is named after their video.
_EXPORT_LAYOUT = re.compile(r"/(cvat|mot|yolo/labels/train/frame)$")


def convert(
    format: str,
    path: Path,
    out: Path,
    *,
    video: Path | None = None,
    val_fraction: float | None = None,
    val_frames: slice | None = None,
    train_frames: slice | None = None,
    first_frame: int | None = None,
    missing: str | None = None,
    overwrite: bool = False,
) -> list[str]:
    """Write the data folder ``out``, and return one line about each of its files."""
    inputs = [given for given in (path, video) if given]
    for given in inputs:
        if not given.exists():
            raise UserError(f"{given} does not exist")
    flags = {"--first-frame": first_frame, "--missing": missing}
    for flag, value in {"--video": video, **flags}.items():
        if value is not None and format in _FORMATS_WITH_OWN_FRAMES:
            raise UserError(f"{format} names its own frames, so {flag} does not apply")
    if train_frames and val_fraction is not None:
        raise UserError("--train-frames goes with --val-frames, not with --val-fraction")

    with staged_folder(out, overwrite, inputs) as staging:
        frames, unpacked = (
            staging / folder_name(out, name, inputs) for name in ("frames", "source")
        )
        root, final = Path(os.path.abspath(path)), Path(os.path.abspath(out))
        earlier = frozenset(final / name for name in FILES if final != root)
        request = Request(root, Footage(video, frames), flags, inputs, earlier)
        try:
            _unpack_zips(request, path, unpacked)
            request.user_paths[staging] = out
            source = _read(format, request)
        except UserError as error:
            raise UserError(request.with_user_paths(str(error))) from None
        except MemoryError:
            raise UserError(f"{path} does not fit in this machine's memory") from None
        except OSError as error:
            error.filename = error.filename and request.with_user_paths(str(error.filename))
            raise

        has_own_split = any(v.split == "val" for v in source.videos)
        if has_own_split and (val_frames or val_fraction is not None):
            flag = "--val-frames" if val_frames else "--val-fraction"
            request.note(f"{flag} takes the place of the split that {path} has itself")
        if val_fraction is not None:
            source.videos = split_by_video(source.videos, val_fraction)
        elif val_frames or train_frames:
            source.videos = split_by_frames(source.videos, val_frames, train_frames)
        lines = write_data_folder(source, staging, out)
        folders = [Path(folder) for folder in {os.path.dirname(i.file) for i in source.images()}]
        inputs += folders  # so that no folder of frames in use is removed as outdated
        if unpacked.exists() and not any(folder.is_relative_to(unpacked) for folder in folders):
            shutil.rmtree(unpacked)
    return lines


def _unpack_zips(request: Request, path: Path, folder: Path) -> None:
    for archive in find_zips(path):
        unpack(archive, target := folder / archive.stem)
        request.user_paths = {target: archive, **request.user_paths, folder: path}
        request.path = folder if path.is_dir() else without_wrapper(target)


def _read(format: str, request: Request) -> Source:
    source: Source = format_module(format).read(request)
    request.refuse_unused_flags()
    if not any(image.boxes for image in source.images()):
        raise UserError(f"{request.path} holds no boxes")
    if "" in source.classes:
        raise UserError(f"{request.path} has a class with no name")
    most = max(len(image.boxes) for image in source.images())
    require_at_most(BOXES_IN_A_FRAME, most, "boxes in a frame", request.path)
    if unused := request.footage.without_labels():
        request.note(f"left out {len(unused)} videos that have no labels, the first {unused[0]}")
    for video in source.videos:
        video.name = _EXPORT_LAYOUT.sub("", video.name)
    _join_spellings(source, request)
    return source


def _join_spellings(source: Source, request: Request) -> None:
    """Make one class of ``traffic_light`` and ``traffic light``, under the first spelling."""
    first: dict[str, str] = {}
    names = {name: first.setdefault(name_key(name), name) for name in source.classes}
    source.classes = list(first.values())
    if others := {name: kept for name, kept in names.items() if name != kept}:
        request.note("; ".join(f"{a!r} is taken as the class {b!r}" for a, b in others.items()))
        for image in source.images():
            image.boxes = [box._replace(name=names[box.name]) for box in image.boxes]

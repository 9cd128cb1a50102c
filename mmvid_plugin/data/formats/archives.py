"""Unpacking zips of labels."""

import shutil
import zipfile
import zlib
from pathlib import Path

from ...utils import limits
from ...utils.errors import UserError
from ..video_names import is_layout_name
from .request import is_visible


def find_zips(path: Path) -> list[Path]:
    """``[path]`` for a zip, the zips in a folder that holds nothing else, or an empty list."""
    entries = sorted(p for p in path.iterdir() if is_visible(p.name)) if path.is_dir() else [path]
    return entries if all(p.suffix.lower() == ".zip" and p.is_file() for p in entries) else []


def unpack(archive: Path, folder: Path) -> None:
    folder.mkdir(parents=True)
    try:
        with zipfile.ZipFile(archive) as content:
            members = content.infolist()
            _check_size(archive, members, shutil.disk_usage(folder).free)
            for member in members:
                member.filename = member.filename.replace("\\", "/")  # as older Windows packs them
                parts = [part for part in member.filename.split("/") if part not in (".", "..")]
                limits.require_at_most(limits.DEPTH, len(parts), "levels of folders", archive)
                if all(map(is_visible, parts)):
                    content.extract(member, folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError) as error:
        raise UserError(f"cannot unpack {archive}: {error}") from None


def without_wrapper(folder: Path) -> Path:
    """Step into a folder that holds everything, unless it is part of a format's layout."""
    entries = list(folder.iterdir())
    if len(entries) == 1 and entries[0].is_dir() and not is_layout_name(entries[0].name):
        return without_wrapper(entries[0])
    return folder


def _check_size(archive: Path, members: list[zipfile.ZipInfo], free: int) -> None:
    limits.require_at_most(limits.ZIP_FILES, len(members), "files", archive)
    size = sum(member.file_size for member in members)
    most = max(limits.SMALL_ZIP_BYTES, limits.ZIP_RATIO * archive.stat().st_size)
    limits.require_at_most(min(most, limits.ZIP_BYTES), size, "bytes when unpacked", archive)
    if size > free:
        raise UserError(f"{archive} unpacks to {size / 1e9:.1f} GB, more than is free")

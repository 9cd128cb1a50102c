"""Writing a data folder: ``train.json``, ``val.json`` and perhaps ``stills.json`` and frames."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from msgspec import Struct

from ...utils.errors import UserError, note
from ...utils.files import StrPath, read_json, write_json
from ...utils.outputs import Outputs, files_in
from ...utils.text import counted
from ..frames_dir import describe_outer_frames
from .source import XYWH, Image, Source, Video

FILES = ("train.json", "val.json", "stills.json")
_FOLDERS = re.compile(r"(frames|source)(-\d+)?")
# How mmvid 0.1 began an annotation file. Other programs put spaces or other keys here.
_VERSION_1_START = re.compile(
    rb'\{"info":\{"frames_dir":"(\\.|[^"\\])*"\},"categories":\[\{"id":1,'
)


class _Annotation(Struct, gc=False, omit_defaults=True):
    id: int
    image_id: int
    bbox: XYWH
    category_id: int
    area: float
    iscrowd: int
    video_id: int | None = None
    instance_id: int | None = None


class _FileName(Struct, gc=False):
    file_name: str


class _FrameList(Struct):
    info: dict[str, str]
    images: list[_FileName]


def require_split(folder: StrPath, split: str) -> Path:
    """The data folder's file for the split "train" or "val", which must exist."""
    if not (file := Path(folder, f"{split}.json")).is_file():
        flags = " with --val-frames or --val-fraction" if split == "val" else ""
        raise UserError(
            f"{folder} has no {split}.json: name a folder written by `mmvid convert`{flags}"
        )
    return file


@contextmanager
def staged_folder(out: Path, overwrite: bool, inputs: Sequence[StrPath] = ()) -> Iterator[Path]:
    """Yield an empty folder, whose content moves into ``out`` only if the block succeeds.

    The block may add to ``inputs``, as it learns what it reads.
    """
    outputs = _outputs(out, inputs)
    outputs.check(FILES[:2])  # a val.json that stayed would not match the new train.json
    if not overwrite and (taken := [name for name in FILES[:2] if (out / name).exists()]):
        raise UserError(f"{out / taken[0]} exists already; pass --overwrite to replace it")
    folders = [path.name for path in out.glob("*") if _FOLDERS.fullmatch(path.name)]
    with outputs.staged(outdated=[*FILES, *folders] if overwrite else []) as staging:
        yield staging
        outputs.check(FILES[:2])


def folder_name(out: Path, name: str, inputs: Sequence[StrPath]) -> str:
    """``name``, or ``name-2`` and so on if ``out`` has such a folder with the user's files."""
    names = (f"{name}-{n}" if n > 1 else name for n in count(1))
    return next(filter(_outputs(out, inputs).may_replace, names))


def _outputs(out: Path, inputs: Sequence[StrPath]) -> Outputs:
    return Outputs(out, "a data folder", inputs, _is_version_1)


def _is_version_1(path: Path) -> bool:
    """Whether mmvid 0.1, which kept no records, wrote this label file or ``frames`` folder.

    An unpacked ``source`` folder never counts, as nothing says which files came in its zip.
    """
    if path.is_file():
        with path.open("rb") as file:
            return path.name in FILES and bool(_VERSION_1_START.match(file.read(10_000)))
    if path.name != "frames":
        return False
    listed = set()
    for labels in filter(_is_version_1, (path.with_name(name) for name in FILES)):
        content = read_json(labels, _FrameList, "a CocoVID file")
        frames_dir = Path(content.info["frames_dir"])  # absolute if the frames are the user's
        listed |= {(frames_dir / image.file_name).parent for image in content.images}
    found: dict[Path, set[str]] = {}
    for frame in files_in(path):
        found.setdefault(frame.parent.relative_to(path.parent), set()).add(frame.name)
    return all(
        folder in listed and names == {f"{i:06d}.jpg" for i in range(len(names))}
        for folder, names in found.items()
    )


def write_data_folder(source: Source, folder: Path, destination: Path | None = None) -> list[str]:
    """Write the annotation files, and return one line about each.

    Args:
        destination: where the content of ``folder`` will move to, if it is staged.
    """
    final = Path(os.path.abspath(destination or folder))
    staged, moved = os.path.join(os.path.abspath(folder), ""), os.path.join(final, "")

    @cache
    def final_path(path: str) -> str:
        """Where a file will be once the staged folder has moved."""
        text = os.path.abspath(path)
        return moved + text[len(staged) :] if os.path.join(text, "").startswith(staged) else text

    def write(name: str, videos: list[Video], stills: list[Image], frames_dir: StrPath) -> str:
        images = [*(image for video in videos for image in video.images), *stills]
        prefix = os.path.join(root := Path(final_path(str(frames_dir))), "")
        paths = (os.path.split(image.file) for image in images)
        files = (os.path.join(final_path(parent), file) for parent, file in paths)
        names = [file.removeprefix(prefix).replace(os.sep, "/") for file in files]
        if os.path.abspath(images[0].file).startswith(staged) and root.is_relative_to(final):
            info = dict(frames_dir=root.relative_to(final).as_posix())
        else:
            info = describe_outer_frames(root, final, names[0])
        return _write(folder / name, source.classes, videos, stills, iter(names), info)

    lines = []
    folders = {os.path.dirname(i.file) for video in source.videos for i in video.images}
    frames_dir = source.frames_dir or os.path.commonpath(list(map(final_path, folders)))
    for split in ("train", "val"):
        if videos := [video for video in source.videos if (video.split or "train") == split]:
            lines.append(write(f"{split}.json", videos, [], frames_dir))
    if source.stills and source.stills_dir:
        lines.append(write("stills.json", [], source.stills, source.stills_dir))
    return lines


def _write(
    path: Path,
    classes: list[str],
    videos: list[Video],
    stills: list[Image],
    file_names: Iterator[str],
    info: dict[str, Any],
) -> str:
    category_ids = {name: i for i, name in enumerate(classes, 1)}
    images: list[dict] = []
    annotations: list[_Annotation] = []
    tracks: dict[tuple[int, int], int] = {}
    dropped = []

    def add(image: Image, **in_video: int) -> None:
        name = next(file_names)
        row: dict[str, Any] = dict(id=len(images) + 1, file_name=name, **in_video)
        row.update(width=image.width, height=image.height)
        if image.marked is not None:
            row["is_vid_train_frame"] = image.marked
        if not image.labeled:
            row["is_labeled"] = False
        images.append(row)
        for label, xywh, track, ignored in image.boxes:
            x, y, width, height = xywh
            if not (x + width > x and y + height > y and math.isfinite(x + y + width * height)):
                dropped.append(name)
                continue
            entry = _Annotation(
                id=len(annotations) + 1,
                image_id=row["id"],
                bbox=xywh,
                category_id=category_ids[label],
                area=width * height,
                iscrowd=int(ignored),
                video_id=in_video.get("video_id"),
            )
            if in_video and track is not None:
                # From 1, since mmdet's own video dataset takes an id of 0 for a missing one.
                entry.instance_id = tracks.setdefault(
                    (in_video["video_id"], track), len(tracks) + 1
                )
            annotations.append(entry)

    for video_id, video in enumerate(videos, 1):
        for frame_id, image in enumerate(video.images):
            add(image, video_id=video_id, frame_id=frame_id)
    for image in stills:
        add(image)
    if dropped:
        note(
            f"{path.name}: dropped {len(dropped)} inverted or empty boxes, "
            f"the first in {dropped[0]}"
        )

    content = dict(
        info=info,
        categories=[dict(id=i, name=name) for name, i in category_ids.items()],
        videos=[dict(id=i, name=video.name) for i, video in enumerate(videos, 1)],
        images=images,
        annotations=annotations,
    )
    write_json(path, content)
    objects = [entry for entry in annotations if not entry.iscrowd]
    counts = dict(videos=len(videos) + len(stills), frames=len(images), boxes=len(objects))
    counts["tracks"] = len({entry.instance_id for entry in objects} - {None})
    if regions := {(entry.image_id, entry.bbox) for entry in annotations if entry.iscrowd}:
        counts["ignored regions"] = len(regions)
    return f"{path.name}: " + ", ".join(counted(number, name) for name, number in counts.items())

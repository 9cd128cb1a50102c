"""CocoVID or COCO JSON: one file, or a folder with one for each split or video.

CVAT and Roboflow write COCO without videos. Their frames are put together by name.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw, Struct

from ...utils.errors import UserError
from ...utils.files import read_json
from ...utils.progress import progress
from ..coco_json import BoxRow, Id, ImageRow, NamedRow, require_unique
from ..frames_dir import find_frames_dir
from ..video_names import whole_video
from .clip import Clip
from .listed import listed_frames, sequences
from .numbering import cvat_frame_name, frame_number, named_as_by_cvat
from .request import Request
from .source import Box, Source, Video, split_named_in, upright_bounds

# frame_000012.png, or clip_mp4-0012.jpg as Roboflow names the frames of a video
_NAME_OF_FRAMES = re.compile(r"(frame|[\W_](mp4|m4v|mov|avi|mkv|webm|wmv|mpe?g))$")
_WRITTEN_FILE = "annotations/instances_default.json"  # where CVAT and Datumaro look


class _Category(NamedRow):
    supercategory: Any = None


class _Annotation(BoxRow, gc=False):
    track_id: Id | None = None
    attributes: Any = None

    def attribute(self, name: str) -> float | None:
        value = self.attributes.get(name) if isinstance(self.attributes, dict) else None
        if isinstance(value, str) and re.fullmatch(r"\d{1,18}", value):
            return int(value)
        return value if isinstance(value, int | float) and abs(value) < 2**63 else None

    @property
    def track(self) -> int | None:
        ids = (self.instance_id, self.track_id, self.attribute("track_id"))
        return next((int(track) for track in ids if track is not None and track >= 0), None)


class _File(Struct):
    categories: list[_Category]
    images: list[ImageRow]
    annotations: list[_Annotation] = []
    videos: list[NamedRow] = []
    info: Any = None


def read(request: Request) -> Source:
    classes: dict[str, None] = {}
    videos: list[Video] = []
    for path in _find_files(request):
        request.inputs.append(path)
        content = read_json(path, _File, "a CocoVID file")
        names = _class_names(path, content)
        classes |= dict.fromkeys(names.values())
        videos += _read_videos(request, path, content, names)
    return Source(list(classes), videos)


def _find_files(request: Request) -> list[Path]:
    root = request.path
    if root.is_file():
        return [root]
    if splits := [file for name in ("train", "val") if (file := root / f"{name}.json").is_file()]:
        used = splits
    else:
        used = list(filter(_is_coco, request.files(".json")))
        # COCO itself and CVAT keep captions and key points for the same images in further files.
        used = [file for file in used if file.name.startswith("instances_")] or used
    if not used:
        raise UserError(f"{root} holds neither train.json, val.json nor another COCO file")
    if others := [f for f in request.files(".json") if f not in used and _is_coco(f)]:
        request.note(f"left out {len(others)} more COCO files, the first {others[0]}")
    return used


def _is_coco(path: Path) -> bool:
    with path.open("rb") as file:
        if file.read(1000).lstrip().startswith(b"["):
            return False
    return {"images", "categories"} <= read_json(path, dict[str, Raw], "a CocoVID file").keys()


def _class_names(path: Path, content: _File) -> dict[int, str]:
    """The names by category id, without the parent category that Roboflow adds."""
    require_unique(path, "category id", np.array([row.id for row in content.categories]))
    used = {row.category_id for row in content.annotations}
    parents = [row.supercategory for row in content.categories]
    return {
        row.id: str(row.name).strip()
        for row in sorted(content.categories, key=lambda row: row.id)
        if row.id in used or row.supercategory != "none" or row.name not in parents
    }


def _read_videos(
    request: Request, path: Path, content: _File, names: dict[int, str]
) -> Iterator[Video]:
    require_unique(path, "image id", np.array([row.id for row in content.images]))
    boxes: dict[int, list[Box]] = {row.id: [] for row in content.images}
    for i, row in enumerate(content.annotations):
        for field, known in (("image_id", boxes), ("category_id", names)):
            if (value := getattr(row, field)) not in known:
                raise UserError(f"{path}: annotation {i} has the unknown {field} {value}")
        x, y, width, height = (np.nan if value is None else value for value in row.bbox)
        xywh = upright_bounds(x, y, x + width, y + height, row.attribute("rotation") or 0)
        boxes[row.image_id].append(
            Box(names[row.category_id], xywh, row.track, row.iscrowd or row.ignore)
        )

    info = content.info if isinstance(content.info, dict) else {}
    samples = [row.file_name for row in content.images[:1] + content.images[-1:]]
    subset = path.stem.rpartition("instances_")[2]
    beside, above = path.parent, path.parent.parent
    roots = [find_frames_dir(path, info, samples), beside / "images", beside]
    roots += [
        beside / "images" / subset,
        above / "images" / subset,
        above / subset,
        above / "images",
    ]
    inside = path.relative_to(request.path).with_suffix("") if request.path.is_dir() else Path()
    # CVAT writes a file of the same name, but without videos.
    is_own_export = path.name == Path(_WRITTEN_FILE).name and bool(content.videos)
    by_cvat = path.name.startswith("instances_") or any(r.attributes for r in content.annotations)

    for name, rows, numbers in progress(_group(request, path, content, inside), "Reading videos"):
        files = [row.file_name.replace("\\", "/") for row in rows]
        whole, first = whole_video(name)
        images, chosen = listed_frames(
            request,
            whole,
            files,
            [None if number is None else number + first for number in numbers],
            roots,
            path,
            from_zero=rows[0].video_id is not None or (by_cvat and named_as_by_cvat(files)),
            is_own_export=is_own_export and named_as_by_cvat(files),
        )
        for entry, image in zip(rows, chosen, strict=True):
            image.add_boxes(boxes[entry.id], entry.width, entry.height, path)
            image.labeled, image.marked = entry.is_labeled, entry.is_vid_train_frame or None
        # The folder above our own export is named after its video, not after a split.
        in_output_folder = is_own_export and path.match(f"coco/{_WRITTEN_FILE}")
        yield Video(name, images, None if in_output_folder else split_named_in(inside))


def _group(
    request: Request, path: Path, content: _File, inside: Path
) -> list[tuple[str, list[ImageRow], list[int | None]]]:
    """Each video's name, images and frame numbers, in order of name."""
    titles = {row.id: str(row.name) for row in content.videos}
    by_video: dict[int, dict[int, ImageRow]] = {}
    stills = []
    for row in content.images:
        if row.video_id is None or row.video_id < 0:
            stills.append(row)
        elif row.frame_id is None or row.frame_id < 0:
            raise UserError(f"{path}: image {row.id} has a video_id but no frame_id")
        elif by_video.setdefault(row.video_id, {}).setdefault(row.frame_id, row) is not row:
            name = titles.get(row.video_id) or row.video_id
            raise UserError(f"{path}: video {name} has frame_id {row.frame_id} twice")
    videos: list[tuple[str, list[ImageRow], list[int | None]]] = [
        (titles.get(i) or str(i), [frames[t] for t in sorted(frames)], [*sorted(frames)])
        for i, frames in by_video.items()
    ]

    # Photographs are numbered too. So numbered images count as a video only if they are named as
    # frames, have tracks, or are not among the files under --video.
    tracked = {row.image_id for row in content.annotations if row.track is not None}
    video = request.footage.path
    elsewhere = bool(video and stills and not (video / stills[0].file_name).is_file())
    for name, positions in sequences([row.file_name for row in stills]).items():
        rows = [stills[i] for i in positions]
        if elsewhere or _NAME_OF_FRAMES.search(name) or any(row.id in tracked for row in rows):
            numbers = [frame_number(row.file_name) for row in rows]
            videos.append(((inside / name).as_posix().strip(".") or path.stem, rows, numbers))
        else:
            videos += [(row.file_name, [row], [0]) for row in rows]
    return sorted(videos, key=lambda video: video[0])


def write(clip: Clip, folder: Path) -> None:
    """CocoVID with scores. A track's id is also where CVAT looks for it, in ``attributes``."""

    def images() -> Iterator[dict]:
        size = dict(width=clip.width, height=clip.height)
        for t in (t for first, last in clip.stretches for t in range(first, last + 1)):
            name = f"{cvat_frame_name(t)}.png"
            yield dict(id=t + 1, file_name=name, **size, video_id=1, frame_id=t)

    def annotations() -> Iterator[dict]:
        boxes = ((line.frame, found) for line in clip.lines() for found in line.detections)
        for id, (frame, found) in enumerate(boxes, 1):
            xywh = found.xywh
            row: dict[str, Any] = dict(id=id, image_id=frame + 1, video_id=1)
            row.update(category_id=clip.label(found) + 1, bbox=xywh, score=found.score)
            row.update(area=round(xywh[2] * xywh[3], 6), iscrowd=0, segmentation=[])
            if track := clip.track(found):
                row.update(instance_id=track, attributes=dict(track_id=track))
            yield row

    header = dict(
        info={},
        licenses=[],
        categories=[
            dict(id=i, name=name, supercategory="") for i, name in enumerate(clip.classes, 1)
        ],
        videos=[dict(id=1, name=clip.name)],
    )
    (path := folder / _WRITTEN_FILE).parent.mkdir(parents=True)
    (folder / "images" / "default").mkdir(parents=True)  # Datumaro requires it
    with path.open("wb") as file:
        file.write(msgspec.json.encode(header)[:-1])
        for key, rows in ((b"images", images()), (b"annotations", annotations())):
            file.write(b',\n"%s":[' % key)
            for i, row in enumerate(rows):
                file.write((b",\n" if i else b"\n") + msgspec.json.encode(row))
            file.write(b"]")
        file.write(b"}\n")

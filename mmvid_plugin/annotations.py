"""CocoVID annotations as a table of numpy columns, shared by training and evaluation.

F counts frames, N boxes and V videos. Frames are in order of video, then time, and boxes in order
of frame. A still image is a video of one frame. Columns hold no Python objects, so data-loader
workers share them instead of copying them page by page.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from .errors import UserError, note
from .files import StrPath, read_json

NO_TRACK = -1


class _Named(Struct):
    id: int
    name: str | int = ""


class _Image(Struct, gc=False):
    id: int
    file_name: str = ""
    width: int = 0
    height: int = 0
    video_id: int | None = None
    frame_id: int | None = None
    is_vid_train_frame: bool = False
    is_labeled: bool = True


class _Box(Struct, gc=False):
    image_id: int
    category_id: int
    bbox: tuple[float, float, float, float]
    instance_id: int | None = None
    iscrowd: bool = False
    ignore: bool = False


class _File(Struct):
    categories: list[_Named]
    images: list[_Image]
    annotations: list[_Box] = []
    videos: list[_Named] = []
    info: Any = None


@dataclass(frozen=True)
class Annotations:
    path: Path
    frames_dir: Path
    classes: tuple[str, ...]
    category_ids: np.ndarray  # (len(classes),) the file's id of each class
    video_names: list[str]  # (V,)
    dropped: np.ndarray  # the frame of each inverted or empty box, which the table leaves out

    image_ids: np.ndarray  # (F,)
    file_names: np.ndarray  # (F,) UTF-8 bytes
    sizes: np.ndarray  # (F, 2) height and width
    videos: np.ndarray  # (F,) index of the frame's video, from 0
    frame_ids: np.ndarray  # (F,)
    marked: np.ndarray  # (F,) chosen as a training frame by the converter
    labeled: np.ndarray  # (F,) False if nobody looked for objects in the frame

    frames: np.ndarray  # (N,) index of the box's frame
    boxes: np.ndarray  # (N, 4) x1, y1, x2, y2 in source pixels, float64
    labels: np.ndarray  # (N,) index into classes
    tracks: np.ndarray  # (N,) unique within a video, or NO_TRACK
    ignored: np.ndarray  # (N,) a region that is neither object nor background

    def __len__(self) -> int:
        return len(self.image_ids)

    @cached_property
    def video_starts(self) -> np.ndarray:
        """(V + 1,) Video v has the frames from ``video_starts[v]`` up to the next start."""
        return np.append(np.flatnonzero(np.diff(self.videos, prepend=-1)), len(self))

    @cached_property
    def box_starts(self) -> np.ndarray:
        """(F + 1,) Frame f has the boxes from ``box_starts[f]`` up to the next start."""
        return np.searchsorted(self.frames, np.arange(len(self) + 1))

    @property
    def has_tracks(self) -> bool:
        return bool((self.tracks != NO_TRACK).any())

    def with_classes(self, classes: Sequence[str]) -> "Annotations":
        """Relabel by name, so that labels index ``classes``. Boxes of other classes are dropped."""
        if not set(classes) & set(self.classes):
            raise UserError(
                f"{self.path} has the classes {list(self.classes)}, "
                f"and none of them is among the model's {list(classes)}"
            )
        labels = name_indices(self.classes, classes)[self.labels]
        keep = labels >= 0
        return replace(
            self,
            classes=tuple(classes),
            category_ids=np.append(self.category_ids, -1)[name_indices(classes, self.classes)],
            frames=self.frames[keep],
            boxes=self.boxes[keep],
            labels=labels[keep],
            tracks=self.tracks[keep],
            ignored=self.ignored[keep],
        )


def name_indices(names: Iterable[str], among: Sequence[str]) -> np.ndarray:
    """The position of each name in ``among``, or -1."""
    position = {name: i for i, name in enumerate(among)}
    return np.array([position.get(name, -1) for name in names], np.int64)


def column(rows: Sequence[Any], field: str, dtype: type) -> np.ndarray:
    return np.fromiter(map(attrgetter(field), rows), dtype, len(rows))


def corner_boxes(rows: Sequence[Any]) -> np.ndarray:
    """The rows' COCO ``bbox`` (x, y, w, h) as (N, 4) x1, y1, x2, y2."""
    values = chain.from_iterable(map(attrgetter("bbox"), rows))
    boxes = np.fromiter(values, np.float64, 4 * len(rows)).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    return boxes


def look_up(rows: Sequence[Any], field: str, ids: np.ndarray, subject: str) -> np.ndarray:
    """The position in ``ids`` of each row's ``field``. The first unknown one is an error."""
    wanted = column(rows, field, np.int64)
    unknown = np.flatnonzero(~np.isin(wanted, ids))
    if len(unknown):
        raise UserError(f"{subject} {unknown[0]} has the unknown {field} {wanted[unknown[0]]}")
    order = np.argsort(ids)
    return order[np.searchsorted(ids[order], wanted)]


def read_classes(path: StrPath) -> tuple[str, ...]:
    """The class names of a CocoVID or COCO file, in order of id."""

    class Header(Struct):
        categories: list[_Named]

    return _categories(path, read_json(path, Header, "a CocoVID file").categories)[0]


def read_annotations(path: StrPath) -> Annotations:
    """Read a CocoVID or COCO file, in any row order and with any numbering of ids."""
    path = Path(path)
    content = read_json(path, _File, "a CocoVID file")
    classes, category_ids = _categories(path, content.categories)
    images, video_names, videos, frame_ids = _in_time_order(path, content)
    image_ids = column(images, "id", np.int64)
    _require_unique(path, "image id", image_ids)

    rows = content.annotations
    frames = look_up(rows, "image_id", image_ids, f"{path}: annotation")
    labels = look_up(rows, "category_id", category_ids, f"{path}: annotation")
    boxes = corner_boxes(rows)
    valid = np.isfinite(boxes).all(1) & (boxes[:, 2:] > boxes[:, :2]).all(1)
    if not valid.all():
        first = images[frames[np.argmin(valid)]].file_name
        note(f"{path}: dropped {(~valid).sum()} inverted or empty boxes, the first in {first}")
    keep = np.flatnonzero(valid)
    keep = keep[np.argsort(frames[keep], kind="stable")]
    tracks = np.fromiter((NO_TRACK if r.instance_id is None else r.instance_id for r in rows), int)
    return Annotations(
        path=path,
        frames_dir=_frames_dir(path, content.info),
        classes=classes,
        category_ids=category_ids,
        video_names=video_names,
        dropped=frames[~valid],
        image_ids=image_ids,
        file_names=np.array([image.file_name.encode() for image in images], np.bytes_),
        sizes=np.stack([column(images, side, np.int32) for side in ("height", "width")], 1),
        videos=videos,
        frame_ids=frame_ids,
        marked=column(images, "is_vid_train_frame", bool),
        labeled=column(images, "is_labeled", bool),
        frames=frames[keep],
        boxes=boxes[keep],
        labels=labels[keep],
        tracks=np.maximum(tracks[keep], NO_TRACK),
        ignored=(column(rows, "iscrowd", bool) | column(rows, "ignore", bool))[keep],
    )


def _require_unique(path: StrPath, what: str, values: np.ndarray) -> None:
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < len(values):
        raise UserError(f"{path}: the {what} {distinct[counts > 1][0]} is used more than once")


def _categories(path: StrPath, rows: list[_Named]) -> tuple[tuple[str, ...], np.ndarray]:
    if not rows:
        raise UserError(f"{path} lists no categories")
    rows = sorted(rows, key=attrgetter("id"))
    names, ids = tuple(str(row.name) for row in rows), column(rows, "id", np.int64)
    _require_unique(path, "category name", np.array(names))
    _require_unique(path, "category id", ids)
    return names, ids


def _in_time_order(
    path: Path, content: _File
) -> tuple[list[_Image], list[str], np.ndarray, np.ndarray]:
    """The images sorted, the videos' names, and the video index and frame id of each image.

    Videos are ordered by name, so that nothing downstream depends on how ids were handed out.
    """
    names = {video.id: str(video.name) for video in content.videos}
    groups: dict[tuple[str, int, bool], list[_Image]] = {}
    for image in content.images:
        if image.video_id is None or image.video_id < 0:
            image.frame_id = 0
            key = (image.file_name, image.id, True)
        elif image.frame_id is None:
            raise UserError(f"{path}: image {image.id} has a video_id but no frame_id")
        else:
            key = (names.get(image.video_id, ""), image.video_id, False)
        groups.setdefault(key, []).append(image)

    ordered = [sorted(groups[key], key=attrgetter("frame_id")) for key in sorted(groups)]
    images = list(chain.from_iterable(ordered))
    videos = np.repeat(np.arange(len(ordered)), [len(group) for group in ordered])
    frame_ids = column(images, "frame_id", np.int64)
    repeats = np.flatnonzero((np.diff(videos) == 0) & (np.diff(frame_ids) == 0))
    if len(repeats):
        image = images[repeats[0]]
        raise UserError(f"{path}: video {image.video_id} has frame_id {image.frame_id} twice")
    return images, [name or str(i) for name, i, _ in sorted(groups)], videos, frame_ids


def _frames_dir(path: Path, info: Any) -> Path:
    if isinstance(info, dict) and isinstance(info.get("frames_dir"), str):
        return path.parent / info["frames_dir"]
    return path.parent / "frames" if (path.parent / "frames").is_dir() else path.parent

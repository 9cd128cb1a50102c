"""CocoVID annotations as a table of numpy columns, shared by training and evaluation.

F counts frames, N boxes and V videos. Frames are in order of video, then time, and boxes in order
of frame. A still image is a video of one frame. Columns hold no Python objects, so data-loader
workers share them instead of copying them page by page.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ..utils.errors import UserError, note
from ..utils.files import StrPath
from ..utils.limits import BOXES_IN_A_FRAME, require_at_most
from .class_names import name_indices
from .coco_json import NONE, Columns, look_up, read_columns, require_unique
from .frames_dir import find_frames_dir

NO_TRACK = NONE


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
    def scored(self) -> np.ndarray:
        """(N,) whether a box counts in a score: it is an object, on a labelled frame."""
        return ~self.ignored & self.labeled[self.frames]

    def frame_path(self, frame: int) -> Path:
        return self.frames_dir / self.file_names[frame].decode()

    @property
    def has_tracks(self) -> bool:
        return bool((self.tracks != NO_TRACK).any())

    def with_classes(self, classes: Sequence[str]) -> "Annotations":
        """Relabel by name, so that labels index ``classes``. Boxes of other classes are dropped."""
        indices = name_indices(self.classes, classes)
        if (indices < 0).all():
            raise UserError(
                f"{self.path} has the classes {list(self.classes)}, "
                f"and none of them is among the model's {list(classes)}"
            )
        labels = indices[self.labels]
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


def read_annotations(path: StrPath) -> Annotations:
    """Read a CocoVID or COCO file, in any row order and with any numbering of ids."""
    path = Path(path)
    header, images, objects = read_columns(path)
    require_unique(path, "image id", images["id"])
    video_names, videos = _number_videos(path, images, header.video_names)
    order = np.lexsort((images["frame_id"], videos))
    images, videos = {name: images.pop(name)[order] for name in list(images)}, videos[order]
    repeats = np.flatnonzero((np.diff(videos) == 0) & (np.diff(images["frame_id"]) == 0))
    if len(repeats):
        name, frame_id = video_names[videos[repeats[0]]], images["frame_id"][repeats[0]]
        raise UserError(f"{path}: video {name} has frame_id {frame_id} twice")

    subject, boxes = f"{path}: annotation", objects["bbox"]
    frames = look_up(objects["image_id"], images["id"], subject, "image_id")
    labels = look_up(objects["category_id"], header.category_ids, subject, "category_id")
    valid = np.isfinite(boxes).all(1) & (boxes[:, 2:] > boxes[:, :2]).all(1)
    if not valid.all():
        first = images["file_name"][frames[np.argmin(valid)]].decode()
        note(f"{path}: dropped {(~valid).sum()} inverted or empty boxes, the first in {first}")
    keep = np.flatnonzero(valid)
    keep = keep[np.argsort(frames[keep], kind="stable")]
    file_names = images["file_name"]
    first_and_last = [name.decode() for name in (*file_names[:1], *file_names[-1:])]
    most = int(np.bincount(frames).max(initial=0))
    require_at_most(BOXES_IN_A_FRAME, most, "boxes in a frame", path)
    return Annotations(
        path=path,
        frames_dir=find_frames_dir(path, header.info, first_and_last),
        classes=header.classes,
        category_ids=header.category_ids,
        video_names=video_names,
        dropped=frames[~valid],
        image_ids=images["id"],
        file_names=file_names,
        sizes=np.stack([images["height"], images["width"]], 1),
        videos=videos,
        frame_ids=np.maximum(images["frame_id"], 0),
        marked=images["is_vid_train_frame"],
        labeled=images["is_labeled"],
        frames=frames[keep],
        boxes=boxes[keep],
        labels=labels[keep],
        tracks=np.maximum(objects["instance_id"][keep], NO_TRACK),
        ignored=(objects["iscrowd"] | objects["ignore"])[keep],
    )


def _number_videos(
    path: Path, images: Columns, names: dict[int, str]
) -> tuple[list[str], np.ndarray]:
    """The videos' names, and each image's index into them.

    Videos are ordered by name, so that nothing downstream depends on how ids were handed out.
    """
    still = images["video_id"] < 0
    if (untimed := ~still & (images["frame_id"] < 0)).any():
        raise UserError(f"{path}: image {images['id'][untimed][0]} has a video_id but no frame_id")
    # Each still image gets a negative id of its own, from which its row can be worked out.
    ids, videos = np.unique(
        np.where(still, -1 - np.arange(len(still)), images["video_id"]), return_inverse=True
    )
    found = [
        names.get(i) or str(i) if i >= 0 else images["file_name"][-1 - i].decode()
        for i in ids.tolist()
    ]
    order = sorted(range(len(found)), key=found.__getitem__)
    return [found[i] for i in order], np.argsort(order)[videos]

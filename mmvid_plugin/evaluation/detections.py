"""Detections as a table of numpy columns, and COCO results files."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from msgspec import Struct

from ..data.annotations import NO_TRACK, Annotations
from ..data.coco_json import Id, Number, columns, look_up
from ..data.line_matching import read_matched_lines
from ..utils.errors import UserError
from ..utils.files import StrPath, read_json, write_json
from ..utils.limits import BOXES_IN_A_FRAME, require_at_most


@dataclass(frozen=True)
class Detections:
    frames: np.ndarray  # (D,) index of the frame in the annotations
    labels: np.ndarray  # (D,)
    boxes: np.ndarray  # (D, 4) x1, y1, x2, y2 in source pixels, float64
    scores: np.ndarray  # (D,) float64
    tracks: np.ndarray | None = None  # (D,) NO_TRACK for a box that belongs to none

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: np.ndarray | slice) -> "Detections":
        tracks = None if self.tracks is None else self.tracks[index]
        return Detections(
            self.frames[index], self.labels[index], self.boxes[index], self.scores[index], tracks
        )

    @classmethod
    def from_frames(
        cls, frames: list[tuple[int, np.ndarray, np.ndarray, np.ndarray]]
    ) -> "Detections":
        """Join one or more (frame index, labels, boxes, scores)."""
        indices, labels, boxes, scores = zip(*frames, strict=True)
        return cls(
            np.repeat(indices, [len(frame) for frame in labels]),
            np.concatenate(labels, dtype=np.int64),
            np.concatenate(boxes, dtype=np.float64),
            np.concatenate(scores, dtype=np.float64),
        )

    def ranking(self) -> np.ndarray:
        """The order of falling score. Ties go by frame, label and box, never by row."""
        order = np.argsort(-self.scores)
        equal = np.diff(self.scores[order]) == 0
        tied = np.flatnonzero(np.append(equal, False) | np.append(False, equal))
        rows = self[order[tied]]
        order[tied] = order[tied][
            np.lexsort((*rows.boxes.T, rows.labels, rows.frames, -rows.scores))
        ]
        return order

    def first_not_finite(self) -> int | None:
        if np.isfinite(self.boxes).all() and np.isfinite(self.scores).all():
            return None
        return int(np.argmin(np.isfinite(self.boxes).all(1) & np.isfinite(self.scores)))


class _Result(Struct, gc=False, omit_defaults=True):
    image_id: Id
    category_id: Id
    bbox: tuple[Number, Number, Number, Number]
    score: Number
    track_id: Id | None = None


def read_detections(path: StrPath, annotations: Annotations) -> Detections:
    """A COCO results list, a ``detections.jsonl``, or an output folder that holds such files."""
    path = Path(path)
    if path.is_dir() or path.suffix.lower() == ".jsonl":
        detections = Detections(**read_matched_lines(path, annotations))
    else:
        detections = _read_results(path, annotations)
    most = int(np.bincount(detections.frames).max(initial=0))
    require_at_most(BOXES_IN_A_FRAME, most, "boxes in a frame", path)
    has_tracks = detections.tracks is not None and (detections.tracks != NO_TRACK).any()
    return detections if has_tracks else replace(detections, tracks=None)


def _read_results(path: Path, annotations: Annotations) -> Detections:
    rows = columns(read_json(path, list[_Result], "a COCO results list"), _Result)
    subject = f"{path}: detection"
    detections = Detections(
        look_up(rows["image_id"], annotations.image_ids, subject, "image_id"),
        look_up(rows["category_id"], annotations.category_ids, subject, "category_id"),
        rows["bbox"],
        rows["score"],
        np.maximum(rows["track_id"], NO_TRACK),
    )
    if (i := detections.first_not_finite()) is not None:
        field = "bbox" if np.isfinite(rows["score"][i]) else "score"
        raise UserError(
            f"{subject} {i} (image_id {rows['image_id'][i]}) is not finite in its {field}"
        )
    return detections


def write_detections(path: StrPath, detections: Detections, annotations: Annotations) -> None:
    corners = detections.boxes
    # Rounding removes only the noise of going from sizes to corners and back.
    boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]).round(9)
    fields = [
        annotations.image_ids[detections.frames].tolist(),
        annotations.category_ids[detections.labels].tolist(),
        zip(*boxes.T.tolist(), strict=True),
        detections.scores.tolist(),
    ]
    if detections.tracks is not None:
        fields.append(detections.tracks.tolist())
    write_json(path, list(map(_Result, *fields)))

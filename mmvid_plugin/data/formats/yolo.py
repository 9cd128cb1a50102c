"""YOLO text, one file for each frame. A row is a class number and a shape, scaled to 0 to 1.

The shape is a box (x centre, y centre, width, height), a box with key points, or a polygon.
Ultralytics' predictions add a score, and tracked objects add their id at the very end.
"""

from pathlib import Path

import yaml

from ...utils import limits
from ...utils.errors import UserError
from ..detection_lines import Detection
from .clip import Clip
from .numbering import cvat_frame_name, frame_number
from .per_frame import read_per_frame
from .request import Request
from .source import XYWH, Box, Image, Source
from .text_table import number_rows, write_lines
from .yolo_dataset import (
    EXPORT_MARK,
    YAML_SUFFIXES,
    Dataset,
    find_datasets,
    is_image_list,
    read_subsets,
    read_yaml,
)

COLUMNS = ("class|class_id", "x_center|cx", "y_center|cy", "width|w", "height|h")
NOT_LABELS = {"classes", "labels", "train", "val", "valid", "validation", "test", "readme", "notes"}
NOT_LABELS |= {"license", "requirements", "gt"}
COCO_POSE_VALUES = 17 * 3

Rows = list[tuple[int, list[float]]]


def read(request: Request) -> Source:
    given = None
    if request.path.suffix.lower() in YAML_SUFFIXES and request.path.is_file():
        given, request.path = read_yaml(request.path), request.path.parent
    texts = request.files(".txt")
    lists = list(filter(is_image_list, texts))
    files = [file for file in sorted({*texts} - {*lists}) if _holds_labels(file)]
    folders = dict.fromkeys(file.parent for file in files)
    datasets = dict.fromkeys(folders, given) if given else find_datasets(request, folders)
    described = {dataset.file: dataset for dataset in datasets.values() if dataset}

    rows = {file: _read_rows(file) for file in files}
    values = [row for own in rows.values() for _, row in own]
    limits.require_at_most(4 * limits.ROWS, len(values), "rows", request.path)
    pose = _pose_values(values)
    scored_boxes = _are_scored_boxes(values)
    numbered: dict[int, str] = {}

    def add(file: Path, image: Image) -> None:
        dataset = datasets[file.parent]
        keypoints = (dataset and dataset.keypoint_values) or pose
        for line, (category, *row) in rows.pop(file):
            origin = f"{file}, line {line}"
            (x, y, w, h), track = _shape(row, keypoints, scored_boxes, origin)
            name = _class_name(category, dataset, origin)
            if not dataset:
                numbered[int(category)] = name
            x, y, w, h = x * image.width, y * image.height, w * image.width, h * image.height
            image.boxes.append(Box(name, (x, y, w, h), track))

    subsets = read_subsets(request, described.values(), lists)
    videos = read_per_frame(request, files, add, None, subsets)
    if numbered:
        request.note(f"to name the classes, list them one a line in {request.path / 'classes.txt'}")
    tables = [*(dataset.names for dataset in described.values()), numbered]
    return Source(list({names[i]: None for names in tables for i in sorted(names)}), videos)


def _holds_labels(file: Path) -> bool:
    """False for ``train.txt`` and ``README.roboflow.txt``, but true for ``train.7.txt``."""
    return file.name.lower().split(".")[0] not in NOT_LABELS or frame_number(file) is not None


def _read_rows(file: Path) -> Rows:
    rows: Rows = []
    for row in number_rows(file, COLUMNS):
        rows.append(row)
        limits.require_at_most(limits.BOXES_IN_A_FRAME, len(rows), "or more rows", file)
    return rows


def _pose_values(rows: list[list[float]]) -> int:
    """How many key-point values follow each box, or 0 if the rows are no poses.

    Without a yaml, poses are recognised by their equal lengths and their visibility flags.
    """
    shortest, longest = min(map(len, rows), default=0), max(map(len, rows), default=0)
    if shortest >= 5 + COCO_POSE_VALUES and longest <= 7 + COCO_POSE_VALUES:
        return COCO_POSE_VALUES
    size = (shortest - 5) // 3 * 3
    if size < 6 or longest > size + 7:
        return 0
    return size if all(v in (0, 1, 2) for row in rows for v in row[7 : 5 + size : 3]) else 0


def _are_scored_boxes(rows: list[list[float]]) -> bool:
    """Whether boxes are followed by a score. With an id too, they are as long as a triangle."""
    if any(len(row) > 7 for row in rows):
        return False
    if with_id := [row for row in rows if len(row) == 7]:
        return all(row[6] >= 1 and row[6] % 1 == 0 for row in with_id)
    return any(len(row) == 6 and row[5] % 1 for row in rows)


def _shape(row: list[float], keypoints: int, scored: bool, origin: str) -> tuple[XYWH, int | None]:
    """The box around a row's shape, and its track. ``row`` is without the class."""
    if keypoints or len(row) < 6 or scored:
        (cx, cy, w, h), rest = row[:4], row[4 + keypoints :]
        xywh, largest = (cx - w / 2, cy - h / 2, w, h), max(cx, cy, w, h)
        rest = rest[1:] if scored or len(rest) > 1 else rest
    else:
        # One value more than pairs is a score or an id. Both together end in a number above 1.
        extra = len(row) % 2 or (2 if len(row) > 6 and row[-1] > 1 and row[-1] % 1 == 0 else 0)
        points, rest = row[: len(row) - extra], row[-1:] if extra else []
        xs, ys = points[::2], points[1::2]
        xywh, largest = (min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)), max(points)
    if largest > 2:
        raise UserError(f"{origin} is in pixels; YOLO's values go from 0 to 1")
    return xywh, int(rest[0]) if rest and rest[0] >= 0 and rest[0] % 1 == 0 else None


def _class_name(category: float, dataset: Dataset | None, origin: str) -> str:
    if category % 1 or category < 0 or (dataset and category not in dataset.names):
        place = f" in {dataset.file}" if dataset else ""
        raise UserError(f"{origin}: there is no class number {category:g}{place}")
    return dataset.names[int(category)] if dataset else f"class_{category:g}"


def write(clip: Clip, folder: Path) -> None:
    """Ultralytics' layout as CVAT writes and imports it, without the images."""
    (labels := folder / "labels" / "train").mkdir(parents=True)
    settings = dict(path=".", train="train.txt", names=dict(enumerate(clip.classes)))
    text = yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)
    (folder / "data.yaml").write_text(f"{EXPORT_MARK}\n{text}", encoding="utf-8")
    frames = (frame for first, last in clip.stretches for frame in range(first, last + 1))
    write_lines(folder / "train.txt", (f"images/train/{cvat_frame_name(t)}.png" for t in frames))

    def row(found: Detection) -> str:
        x, y, w, h = found.xywh
        fractions = (
            (x + w / 2) / clip.width,
            (y + h / 2) / clip.height,
            w / clip.width,
            h / clip.height,
        )
        track = [] if found.track is None else [str(clip.track(found))]
        return " ".join([str(clip.label(found)), *(f"{value:.8f}" for value in fractions), *track])

    for line in clip.lines():
        write_lines(labels / f"{cvat_frame_name(line.frame)}.txt", map(row, line.detections))

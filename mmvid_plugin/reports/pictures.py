"""Small pictures of a data set's frames, for people to look at."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ..data.annotations import NO_TRACK, Annotations
from ..video.drawing import draw_boxes
from ..video.image_files import read_image

TILE = (480, 320)  # width and height
SHEET_COLUMNS, SHEET_ROWS = 4, 3


def tile(
    image: np.ndarray, boxes: np.ndarray, texts: Sequence[str], colors: np.ndarray
) -> np.ndarray:
    """The image, scaled to fit a tile, with boxes that are given in its own pixels."""
    scale = min(TILE[0] / image.shape[1], TILE[1] / image.shape[0])
    size = [max(round(side * scale), 1) for side in image.shape[1::-1]]
    return draw_boxes(
        cv2.resize(image, size, interpolation=cv2.INTER_AREA), boxes * scale, texts, colors
    )


def sheet(rows: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
    """Rows of pictures as one, on white."""
    height, width = (max(p.shape[axis] for row in rows for p in row) + 4 for axis in (0, 1))
    canvas = np.full((len(rows) * height, max(map(len, rows)) * width, 3), 255, np.uint8)
    for y, row in enumerate(rows):
        for x, picture in enumerate(row):
            top, left = y * height + 2, x * width + 2
            canvas[top : top + picture.shape[0], left : left + picture.shape[1]] = picture
    return canvas


def is_sheet(path: Path) -> bool:
    """Whether a file is a sheet from mmvid 0.1, which kept no records: by its size and border."""
    try:
        image = read_image(path)
    except ValueError:
        return False
    tiles = image.shape[1] / (TILE[0] + 4), image.shape[0] / (TILE[1] + 4)
    fits = tiles[0] <= SHEET_COLUMNS and any(count.is_integer() for count in tiles)
    return fits and bool(min(image[0].mean(), image[:, 0].mean()) > 200)


def in_rows(pictures: Sequence[np.ndarray]) -> list[Sequence[np.ndarray]]:
    return [pictures[i : i + SHEET_COLUMNS] for i in range(0, len(pictures), SHEET_COLUMNS)]


def frame_picture(
    table: Annotations, frame: int, boxes: np.ndarray, texts: Sequence[str], colors: np.ndarray
) -> np.ndarray:
    return tile(read_image(table.frame_path(frame)), boxes, texts, colors)


def labeled_picture(table: Annotations, frame: int) -> np.ndarray:
    """A tile of the frame with its labelled objects."""
    rows = np.arange(*table.box_starts[frame : frame + 2])
    rows = rows[~table.ignored[rows]]
    texts = [
        table.classes[label] + ("" if track == NO_TRACK else f" #{track}")
        for label, track in zip(table.labels[rows], table.tracks[rows], strict=True)
    ]
    return frame_picture(table, frame, table.boxes[rows], texts, table.labels[rows])


def sample_sheet(table: Annotations) -> np.ndarray | None:
    """Evenly spaced frames that have boxes, or None if none of them can be read."""
    frames = np.unique(table.frames)
    count = min(len(frames), SHEET_COLUMNS * SHEET_ROWS)
    pictures = []
    for frame in frames[np.linspace(0, len(frames) - 1, count).astype(int)]:
        try:
            pictures.append(labeled_picture(table, frame))
        except (ValueError, OSError):
            continue  # the list of problems names it
    return sheet(in_rows(pictures)) if pictures else None

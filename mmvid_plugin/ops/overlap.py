"""Box overlap for the compiled loops. Boxes are x1, y1, x2, y2.

``offset`` is added to every width and height: 1 where coordinates name pixels, both ends included
(the ILSVRC devkit), and 0 where they are continuous (COCO).
"""

import numpy as np
from numba import njit


@njit(cache=True, inline="always")
def area(box: np.ndarray, offset: float) -> float:
    return (box[2] - box[0] + offset) * (box[3] - box[1] + offset)


@njit(cache=True, inline="always")
def intersection(a: np.ndarray, b: np.ndarray, offset: float) -> float:
    width = min(a[2], b[2]) - max(a[0], b[0]) + offset
    height = min(a[3], b[3]) - max(a[1], b[1]) + offset
    return width * height if width > 0 and height > 0 else 0.0


@njit(cache=True, inline="always")
def iou(a: np.ndarray, b: np.ndarray, offset: float) -> float:
    shared = intersection(a, b, offset)
    return shared / (area(a, offset) + area(b, offset) - shared) if shared > 0 else 0.0

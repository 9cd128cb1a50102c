"""Resizing a frame for a detector that takes any size."""

import cv2
import numpy as np


def resize_within(
    image: np.ndarray, *, short_side: tuple[int, int], long_side: int = 1333
) -> tuple[np.ndarray, tuple[float, float]]:
    """Keep an image's own size where that is within bounds, and else scale it to the nearest bound.

    Args:
        short_side: the least and the most pixels on the shorter side.
        long_side: the most pixels on the longer side.

    Returns:
        The image, and the factors by which its width and its height have changed.
    """
    height, width = image.shape[:2]
    short, (least, most) = min(height, width), short_side
    scale = min(min(max(short, least), most) / short, long_side / max(height, width))
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    # Bilinear sampling skips pixels when it shrinks a frame by more than half.
    method = cv2.INTER_AREA if scale < 0.5 else cv2.INTER_LINEAR
    return cv2.resize(image, size, interpolation=method), (size[0] / width, size[1] / height)

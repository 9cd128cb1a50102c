"""Choosing a few items that stand for many."""

import numpy as np


def evenly_spaced(items: np.ndarray, count: int) -> np.ndarray:
    """The middle item of each of ``count`` equal stretches, or all items if there are no more."""
    count = min(count, len(items))
    return items[len(items) * np.arange(1, 2 * count, 2) // max(2 * count, 1)]

"""The graph search of Seq-NMS.

Rows are boxes in order of time. Rows whose times differ by 1 are in consecutive frames, and a
"step" is the rows that share one time.
"""

import numpy as np
from numba import njit

from .overlap import iou

_FREE, _SUPPRESSED = -2, -1


def by_group_then_score(groups: np.ndarray, scores: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Sort by group, then falling score, then box. The rows' original order has no effect."""
    order = np.argsort(groups, kind="stable")
    _sort_within_groups(order, groups, scores, boxes)
    return order


@njit(cache=True)
def _sort_within_groups(
    order: np.ndarray, groups: np.ndarray, scores: np.ndarray, boxes: np.ndarray
) -> None:
    """Insertion sort. It is quadratic in one frame's boxes, as Seq-NMS itself is."""

    def key(i: int) -> tuple:
        return groups[i], -scores[i], boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3]

    for start in range(1, len(order)):
        row, j = order[start], start
        while j and key(order[j - 1]) > key(row):
            order[j] = order[j - 1]
            j -= 1
        order[j] = row


@njit(cache=True)
def best_paths(
    times: np.ndarray, boxes: np.ndarray, scores: np.ndarray, link_iou: float, nms_iou: float
) -> np.ndarray:
    """Take the path with the largest sum of scores, suppress what overlaps it, and repeat.

    value(i) = score(i) + max(0, value(j) of the linked j in the frame before), and ties go to the
    earlier row. Removing boxes can only lower values. So after each path, only boxes whose best
    predecessor changed are worked out again. A tournament tree over the frames keeps the best end.

    Returns:
        (D,) the path of each row, numbered from 0, or -1 if it was suppressed.
    """
    count = len(times)
    starts = np.array([i for i in range(count + 1) if i in (0, count) or times[i] != times[i - 1]])
    steps = np.searchsorted(starts, np.arange(count), side="right") - 1
    paths = np.full(count, _FREE)
    values = np.empty(count)
    parents = np.full(count, -1)
    changed_in = np.full(count, -1)  # the last path whose removal changed each row

    def solve(i: int, first_step: int) -> None:
        best, parents[i] = 0.0, -1
        if steps[i] > first_step:
            for j in range(starts[steps[i] - 1], starts[steps[i]]):
                if (
                    paths[j] == _FREE
                    and values[j] > best
                    and iou(boxes[i], boxes[j], 0.0) >= link_iou
                ):
                    best, parents[i] = values[j], j
        values[i] = scores[i] + best

    def better(i: int, j: int) -> int:
        return j if i < 0 or (j >= 0 and (values[j], i) > (values[i], j)) else i

    def update_tree(tree: np.ndarray, first_step: int, low: int, high: int) -> None:
        """Update the tournament tree for the steps from ``low`` to ``high``."""
        leaves = len(tree) // 2 - first_step
        for step in range(low, high + 1):
            winner = -1
            for i in range(starts[step], starts[step + 1]):
                if paths[i] == _FREE:
                    winner = better(winner, i)
            tree[leaves + step] = winner
        low, high = leaves + low, leaves + high
        while high > 1:
            low, high = max(low // 2, 1), high // 2
            for node in range(high, low - 1, -1):
                tree[node] = better(tree[2 * node], tree[2 * node + 1])

    path, first = 0, 0
    for stop in range(1, len(starts)):
        if starts[stop] < count and times[starts[stop]] == times[starts[stop] - 1] + 1:
            continue
        # The steps from `first` up to `stop` are an unbroken run of frames, solved on its own.
        for i in range(starts[first], starts[stop]):
            solve(i, first)
        tree = np.full(2 * (stop - first), -1)
        update_tree(tree, first, first, stop - 1)
        while tree[1] >= 0:
            i = end = tree[1]
            step = steps[end]
            while i >= 0:
                step = steps[i]
                for j in range(starts[step], starts[step + 1]):
                    if paths[j] == _FREE and (j == i or iou(boxes[i], boxes[j], 0.0) >= nms_iou):
                        paths[j] = path if j == i else _SUPPRESSED
                        changed_in[j] = path
                i = parents[i]

            start, spreading = step, True
            while step + 1 < stop and (spreading or step <= steps[end]):
                step += 1
                spreading = False
                for i in range(starts[step], starts[step + 1]):
                    if paths[i] == _FREE and parents[i] >= 0 and changed_in[parents[i]] == path:
                        solve(i, first)
                        changed_in[i], spreading = path, True
            update_tree(tree, first, start, step)
            path += 1
        first = stop
    return paths


@njit(cache=True)
def bridge_gaps(
    times: np.ndarray, boxes: np.ndarray, paths: np.ndarray, link_iou: float, max_gap: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Join each path's end to a later path's start across 1 to ``max_gap`` missed frames.

    Shorter gaps are joined first, then larger overlaps. Each end and each start is used once.

    Returns:
        The (D,) track of each row, numbered from 0, and the two rows on either side of each gap.
    """
    count = paths.max() + 1 if len(paths) else 0
    firsts, lasts = np.full(count, -1), np.full(count, -1)
    for i in range(len(paths)):
        lasts[paths[i]] = i
        if firsts[paths[i]] < 0:
            firsts[paths[i]] = i

    bridges = []
    for end in lasts[: count if max_gap else 0]:
        for i in range(np.searchsorted(times, times[end] + 2), len(times)):
            if times[i] > times[end] + 1 + max_gap:
                break
            overlap = iou(boxes[end], boxes[i], 0.0)
            if firsts[paths[i]] == i and overlap >= link_iou:
                bridges.append((times[i] - times[end], -overlap, end, i))
    earlier_end, continued = np.full(count, -1), np.zeros(count, np.bool_)
    bridges.sort()
    for _, _, end, start in bridges:
        if not continued[paths[end]] and earlier_end[paths[start]] < 0:
            continued[paths[end]], earlier_end[paths[start]] = True, end

    tracks, total = np.empty(count, np.int64), 0
    for i in range(len(paths)):
        if firsts[paths[i]] != i:
            continue
        if earlier_end[paths[i]] >= 0:
            tracks[paths[i]] = tracks[paths[earlier_end[paths[i]]]]
        else:
            tracks[paths[i]] = total
            total += 1
    return tracks[paths], earlier_end[earlier_end >= 0], firsts[earlier_end >= 0]

"""The tracker, run over the videos of a data folder."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from ..data.annotations import Annotations
from ..evaluation.detections import Detections
from ..utils.background import read_ahead
from ..utils.errors import UserError, note
from ..utils.progress import progress
from ..video.image_files import read_image
from . import SCORE_THRESHOLD
from .merging import FrameDetections
from .tracker import Tracker

DEFAULT_FPS = 25.0


def link(
    table: Annotations,
    detections: Detections | Callable[[int], FrameDetections],
    *,
    every: int | str = 1,
    live: bool = False,
    fps: float = DEFAULT_FPS,
    score_threshold: float = SCORE_THRESHOLD,
) -> Detections:
    """Track each video of ``table``, with its frames if they are there.

    Args:
        detections: saved detections, or a function from a frame's index in ``table`` to its
            labels, scores, boxes and optional features. It is called for key frames, in order.
        every, live, score_threshold: see ``Tracker``.
        fps: how many steps of ``frame_id`` make a second.

    Returns:
        Fused boxes by frame, then best first. Each video's track ids run from 1.
    """
    if not 0 < fps < np.inf:
        raise UserError(f"the frame rate must be above 0, got {fps:g}")
    detect = by_frame(detections, len(table)) if isinstance(detections, Detections) else detections
    new_tracker = partial(Tracker, every=every, live=live, score_threshold=score_threshold)
    tracker, results = new_tracker(), []
    images = progress(read_ahead(_images(table)), "Linking", len(table))
    for frame, image in enumerate(images):
        time = table.frame_ids[frame] / fps
        results += tracker.push(image, time, partial(detect, frame))
        if frame + 1 == table.video_starts[table.videos[frame] + 1]:
            results += tracker.flush()
            tracker = new_tracker()
    if not results:
        raise UserError(f"{table.path} has no frames")
    found = Detections.from_frames(
        [(frame, r.labels, r.boxes, r.scores) for frame, r in enumerate(results)]
    )
    return replace(found, tracks=np.concatenate([r.track_ids for r in results]))


def by_frame(detections: Detections, frames: int) -> Callable[[int], FrameDetections]:
    """A function from a frame's index to its labels, scores and boxes."""
    ordered = detections[np.argsort(detections.frames, kind="stable")]
    starts = np.searchsorted(ordered.frames, np.arange(frames + 1))

    def detect(frame: int) -> FrameDetections:
        own = ordered[starts[frame] : starts[frame + 1]]
        return own.labels, own.scores, own.boxes

    return detect


def _images(table: Annotations) -> Iterator[np.ndarray | None]:
    """Each frame's picture, or None throughout a video whose first picture is not there."""
    noted = False
    for start, stop in pairwise(table.video_starts):
        paths = list(map(table.frame_path, range(start, stop)))
        present = paths[0].is_file()
        if not present and not noted:
            note(f"{paths[0]} is not there; videos without frames are linked by their boxes alone")
            noted = True
        yield from (read_image(path) if present else None for path in paths)

"""The boxes that CVAT's shapes and tracks stand for."""

import re
from collections import Counter
from itertools import pairwise
from pathlib import Path
from xml.etree.ElementTree import Element

from ...utils import limits
from .cvat_tasks import Task
from .numbering import Frames, frame_at
from .source import XYWH, Box, upright_bounds
from .xml_files import number

SHAPES_WITH_AN_AREA = ("box", "polygon", "mask", "ellipse", "cuboid")


def bounds(shape: Element, file: Path) -> XYWH:
    """x, y, w, h of the upright box around a shape."""

    def values(*names: str) -> list[float]:
        return [number(shape.get(name), name, file) for name in names]

    degrees = number(shape.get("rotation", "0"), "rotation", file)
    if shape.tag == "box":
        x1, y1, x2, y2 = values("xtl", "ytl", "xbr", "ybr")
        return upright_bounds(x1, y1, x2, y2, degrees)
    if shape.tag == "ellipse":
        x, y, rx, ry = values("cx", "cy", "rx", "ry")
        rx, ry = abs(rx), abs(ry)
        return upright_bounds(x - rx, y - ry, x + rx, y + ry, degrees, ellipse=True)
    if shape.tag == "mask":
        x, y, width, height = values("left", "top", "width", "height")
        return x, y, width, height
    if shape.tag == "cuboid":
        corners = [corner + face for corner in ("tl", "bl", "tr", "br") for face in "12"]
        points = values(*(axis + corner for corner in corners for axis in "xy"))
    else:
        points = [number(v, "points", file) for v in re.split("[,;]", shape.get("points", ""))]
    xs, ys = points[::2], points[1::2] or [0]
    return upright_bounds(min(xs), min(ys), max(xs), max(ys))


def is_outside(shape: Element) -> bool:
    return shape.get("outside", "0").lower() in ("1", "true")


def _interpolate(first: XYWH, last: XYWH, fraction: float) -> XYWH:
    x, y, width, height = (
        round(a + fraction * (b - a), 6) for a, b in zip(first, last, strict=True)
    )
    return x, y, width, height


def add_tracks(task: Task, elements: list[Element], frames: Frames, skipped: Counter) -> set[int]:
    """Add the tracks' boxes to the frames, and return the frames that the export seems to omit.

    CVAT writes a shape for every frame of a track, and an ``outside`` one where the object leaves.
    A gap without that has no box. If no track has a shape there, the frames were deleted.
    """
    file, tracks, last = task.file, [], max(frames)
    for element in elements:
        skipped.update(shape.tag for shape in element if shape.tag not in SHAPES_WITH_AN_AREA)
        shapes = {}
        for shape in (shape for shape in element if shape.tag in SHAPES_WITH_AN_AREA):
            t = int(number(shape.get("frame"), "frame", file)) - task.offset
            limits.require_frame_number(t, file)
            if not is_outside(shape):
                frame_at(frames, t, file)
            shapes[t] = shape
        tracks.append(dict(sorted(shapes.items())))

    def between(before: int, after: int) -> range:
        return range(before + task.step, min(after, last + 1), task.step)

    steps = [[(a, b) for a, b in pairwise(track) if not is_outside(track[a])] for track in tracks]
    gaps = [[(a, b) for a, b in pairs if between(a, b)] for pairs in steps]
    omitted = sum(len(between(*gap)) for own in gaps for gap in own)
    limits.require_at_most(limits.ROWS, omitted, "boxes between key frames", file)
    in_gaps = [{t for gap in own for t in between(*gap)} for own in gaps]
    written = {t for track in tracks for t in track}

    # Other tools write key frames only. Their tracks are mostly gaps, and either have no
    # `keyframe` or pass over frames that exist, since another track has a shape there.
    marks = {shape.get("keyframe") for track in tracks for shape in track.values()}
    sparse = [i for i, own in enumerate(gaps) if own and 2 * len(own) >= len(steps[i])]
    keys_only = "0" not in marks and (None in marks or any(in_gaps[i] & written for i in sparse))
    interpolated = set(sparse) if keys_only else set()

    for i, (element, track) in enumerate(zip(elements, tracks, strict=True)):
        boxes = {t: bounds(shape, file) for t, shape in track.items() if not is_outside(shape)}
        if i in interpolated:
            for before, after in gaps[i]:
                first, final = boxes[before], bounds(track[after], file)
                for t in filter(frames.__contains__, between(before, after)):
                    boxes[t] = _interpolate(first, final, (t - before) / (after - before))
        written.update(boxes)
        label = element.get("label", "").strip()
        identity: int | None = i
        if (stated := element.get("track")) is not None:  # the id that `cvat.write` kept
            if (own := int(number(stated, "track", file))) >= 0:
                identity = len(elements) + own
            elif len(boxes) <= 1:  # an untracked box, unless someone made a track of it since
                identity = None
        for t, xywh in boxes.items():
            frames[t].add_boxes([Box(label, xywh, identity)], *task.size, file)
    return set().union(*in_gaps) - written

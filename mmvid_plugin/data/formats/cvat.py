"""CVAT 1.1, "for video" and "for images", of a job, a task or a project."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, count, groupby, pairwise
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape, quoteattr

from ...utils.errors import UserError
from .clip import Clip
from .cvat_shapes import SHAPES_WITH_AN_AREA, add_tracks, bounds, is_outside
from .cvat_tasks import Task, read_tasks, task_frames
from .footage import image_files
from .listed import listed_frames, sequences
from .numbering import frame_number, named_as_by_cvat
from .request import Request
from .source import Box, Source, Video, split_named_in
from .xml_files import number, read_xml


def read(request: Request) -> Source:
    """The path is one export, or a folder of them."""
    root = request.path
    if not (files := request.files(".xml")):
        raise UserError(f"{root} holds no XML file")
    classes: dict[str, None] = {}
    videos = []
    for file in files:
        document = read_xml(file, "annotations", "a CVAT export")
        name = file.stem if root.is_file() else file.relative_to(root).with_suffix("").as_posix()
        if document.find("image") is not None and document.find("track") is not None:
            raise UserError(f"{file} has both images and tracks, which no export of CVAT has")
        kind = "track" if document.find("image") is None else "image"
        tasks = read_tasks(file, document, name)
        skipped: Counter[str] = Counter()
        for task, elements in zip(tasks, _by_task(tasks, document.findall(kind)), strict=True):
            if kind == "track":
                found = [_read_tracks(request, task, elements, skipped)]
            else:
                found = list(_read_images(request, task, elements, skipped))
            if len(files) > 1 or len(tasks) > 1:  # a task alone is trained on, whatever its subset
                for video in found:
                    video.split = split_named_in(task.subset)
            videos += found
        if skipped:
            request.note(f"{file}: skipped shapes that enclose no area: {dict(skipped)}")
        for label in document.iterfind("meta//label"):
            if label.find("parent") is None and label.findtext("type") != "tag":
                classes[(label.findtext("name") or "").strip()] = None
    source = Source([], videos)
    source.classes = list(classes | {b.name: None for i in source.images() for b in i.boxes})
    return source


def _by_task(tasks: list[Task], elements: list[Element]) -> list[list[Element]]:
    if len(tasks) == 1:
        return [elements]
    groups: dict[str | None, list[Element]] = {task.id: [] for task in tasks}
    for element in elements:
        if element.get("task_id") not in groups:
            raise UserError(
                f"{tasks[0].file}: a <{element.tag}> names none of the project's tasks; "
                "export each task"
            )
        groups[element.get("task_id")].append(element)
    return [groups[task.id] for task in tasks]


def _read_tracks(request: Request, task: Task, tracks: list[Element], skipped: Counter) -> Video:
    is_own_export = any("track" in track.attrib for track in tracks)  # see `write`
    images, frames = task_frames(request, task, is_own_export)
    deleted = add_tracks(task, tracks, frames, skipped) & frames.keys()
    numbers = task.numbers(max(frames))
    saved = image_files(task.images_dir) if not task.of_images else []
    if saved and named_as_by_cvat(saved):  # an export's own frames lack the deleted ones
        kept = {(frame_number(file) or 0) - task.offset for file in saved}
        deleted |= {t for t in frames if t in numbers and t not in kept and not frames[t].boxes}
    others = {t for t, image in frames.items() if t not in numbers and not image.boxes}
    meaning = request.settle_missing((frames[t] for t in deleted | others), "unlabeled")
    for omitted, place in (
        (others, "outside the task"),
        (deleted, "deleted, or in gaps of all tracks"),
    ):
        if omitted:
            request.note(
                f"{task.file}: {len(omitted)} of {len(frames)} frames are {place}, the first is "
                f"{min(omitted)}; they are taken as {meaning} (see --missing)"
            )
    return Video(task.name, images)


def _read_images(
    request: Request, task: Task, elements: list[Element], skipped: Counter
) -> Iterator[Video]:
    """Read "CVAT for images", which names every frame that was not deleted.

    The names have no suffix if the task was made of a video.
    """
    file, folder = task.file, task.images_dir
    saved = {PurePosixPath(p.relative_to(folder)): p for p in sorted(folder.rglob("*.*"))}
    with_suffix = {str(name.with_suffix("")): str(name) for name in saved}
    names = [element.get("name", "") for element in elements]
    files = [with_suffix.get(name, name) for name in names]
    groups = sequences(files)
    for suffix, rows in groups.items():
        name = task.name if len(groups) == 1 else f"{task.name}/{suffix}"
        numbers = [frame_number(files[i]) for i in rows]
        of_video = not task.of_images and not any(PurePosixPath(names[i]).suffix for i in rows)
        if of_video:
            numbers = [None if n is None else n - task.offset for n in numbers]
        images, chosen = listed_frames(
            request,
            name,
            [files[i] for i in rows],
            numbers,
            [folder, file.parent],
            file,
            aliases=task.aliases,
            from_zero=of_video,
        )
        for element, image in zip((elements[i] for i in rows), chosen, strict=True):
            skipped.update(s.tag for s in element if s.tag not in SHAPES_WITH_AN_AREA)
            shapes = [s for s in element if s.tag in SHAPES_WITH_AN_AREA and not is_outside(s)]
            boxes = [
                Box(s.get("label", "").strip(), bounds(s, file), _track(s, file)) for s in shapes
            ]
            width, height = (number(element.get(k, "0"), k, file) for k in ("width", "height"))
            image.add_boxes(boxes, width, height, file)
        yield Video(name, images)


def _track(shape: Element, file: Path) -> int | None:
    text = shape.get("track_id") or shape.findtext("attribute[@name='track_id']")
    track = int(number(text, "track_id", file)) if text else -1
    return track if track >= 0 else None


def write(clip: Clip, path: Path) -> None:
    """CVAT for video. Every box is a key frame, and an ``outside`` box ends each run of them.

    The format has no box without a track, and no track of two classes. So such boxes become tracks
    of their own. Their true id, or -1 for none, is in the attribute ``track``, which CVAT ignores.
    """
    first, last = clip.stretches[0][0], clip.stretches[-1][1]
    labels = "".join(
        f"<label><name>{escape(name)}</name><attributes/></label>\n" for name in clip.classes
    )
    with path.open("w", encoding="utf-8") as file:
        file.write(
            '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n<version>1.1</version>\n'
            f"<meta>\n<task>\n<name>{escape(clip.name)}</name>\n<size>{last - first + 1}</size>\n"
            f"<mode>interpolation</mode>\n<start_frame>{first}</start_frame>\n"
            f"<stop_frame>{last}</stop_frame>\n<labels>\n{labels}</labels>\n<original_size>"
            f"<width>{clip.width}</width><height>{clip.height}</height></original_size>\n"
            f"</task>\n<source>{escape(clip.name)}</source>\n</meta>\n"
        )
        for id, ((track, label), rows) in enumerate(groupby(_by_track(clip), lambda row: row[:2])):
            name = quoteattr(clip.classes[label])
            file.write(f'<track id="{id}" label={name} source="auto" track="{max(track, -1)}">\n')
            for row, following in pairwise(chain(rows, [None])):
                frame, x1, y1, x2, y2 = row[2:]  # type: ignore[index]
                leaves = frame < last and (following is None or following[2] > frame + 1)
                for outside in (0, 1) if leaves else (0,):
                    file.write(
                        f'<box frame="{frame + outside}" keyframe="1" outside="{outside}" '
                        f'occluded="0" xtl="{x1}" ytl="{y1}" xbr="{x2}" ybr="{y2}" z_order="0"/>\n'
                    )
            file.write("</track>\n")
        file.write("</annotations>\n")


def _by_track(clip: Clip) -> Iterator[tuple]:
    """Track, label, frame and corners, sorted on disk. An untracked box gets a negative id."""

    def rows() -> Iterator[tuple]:
        lone = count(-(2**62))
        for line in clip.lines():
            seen = set()
            for found in line.detections:
                track = clip.track(found)
                yield (
                    next(lone) if not track or track in seen else track,
                    clip.label(found),
                    line.frame,
                    *found.xyxy,
                )
                seen.add(track)

    with closing(sqlite3.connect("")) as database:  # a temporary file, which SQLite removes
        database.execute("CREATE TABLE boxes (track, label, frame, x1, y1, x2, y2)")
        database.executemany("INSERT INTO boxes VALUES (?, ?, ?, ?, ?, ?, ?)", rows())
        yield from database.execute("SELECT * FROM boxes ORDER BY track, label, frame")

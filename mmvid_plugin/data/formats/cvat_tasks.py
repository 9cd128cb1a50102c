"""What a CVAT export says about its tasks, and which frame each of its numbers stands for."""

import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element

from ...utils.errors import UserError
from ...utils.limits import require_frame_number
from ...video.image_files import IMAGE_SUFFIXES
from .footage import describe_image, image_files
from .numbering import (
    Frames,
    are_positions,
    by_name_number,
    by_position,
    frame_number,
    named_as_by_cvat,
)
from .request import Request, is_visible
from .source import Image
from .xml_files import number


@dataclass
class Task:
    """A task, or one job of it. Frame numbers are the uploaded video's own, counted from 0."""

    file: Path
    id: str | None  # only in a project
    name: str
    aliases: list[str]
    subset: str
    of_images: bool  # made of uploaded images, not of a video
    start: int
    stop: int | None  # the last frame, if the export says
    step: int
    size: tuple[int, int]  # the video's width and height, or zeros
    is_job: bool
    offset: int = 0  # what a project adds to the task's frame numbers

    def numbers(self, last: int = 0) -> range:
        """The task's frame numbers. They end at ``last`` if the export states no end."""
        return range(self.start, (last if self.stop is None else self.stop) + 1, self.step)

    @property
    def images_dir(self) -> Path:
        """Where the export keeps its frames, if it was made with them."""
        folder = self.file.parent / "images"
        return folder / self.subset if self.subset and (folder / self.subset).is_dir() else folder


def read_tasks(file: Path, document: Element, name: str) -> list[Task]:
    meta = next(document.iterfind("meta"), Element("meta"))
    if meta.find("project") is None:
        return [_task(file, meta, None, name)]
    tasks: list[Task] = []
    elements = meta.findall("project/tasks/task")
    titles = [element.findtext("name") for element in elements]
    for element, title in zip(elements, titles, strict=True):
        id = (element.findtext("id") or "").strip()
        own = title if title and titles.count(title) == 1 else f"{title or 'task'} {id}"
        tasks.append(task := _task(file, element, id, f"{name}/{own}"))
        if len(tasks) > 1 and (before := tasks[-2]).subset == task.subset:
            # A project numbers the frames of a subset's tasks in one sequence.
            task.offset = before.offset + before.start + before.step * len(before.numbers())
    if not tasks or any(task.stop is None for task in tasks):
        raise UserError(
            f"{file} does not list its project's tasks and their frames; export each task"
        )
    return tasks


def _task(file: Path, element: Element, id: str | None, name: str) -> Task:
    def text(path: str) -> str:
        """A job and a task keep their settings one level below ``meta``."""
        paths = (path, f"task/{path}", f"job/{path}")
        return next(filter(None, map(element.findtext, paths)), "").strip()

    def setting(path: str) -> int:
        return int(number(text(path) or "0", path, file))

    step_text = re.search(r"step\s*=\s*(\d{1,9})", text("frame_filter"))
    start, step = setting("start_frame"), max(int(step_text[1]) if step_text else 1, 1)
    stop = setting("stop_frame") if text("stop_frame") else None
    if not stop and setting("size"):  # early versions write 0 for "to the end"
        stop = start + step * (setting("size") - 1)
    for end in (start, stop or 0):
        require_frame_number(end, file)
    aliases = [text("source"), text("name")]
    size = setting("original_size/width"), setting("original_size/height")
    of_images, is_job = text("mode") == "annotation", element.find("job") is not None
    return Task(file, id, name, aliases, text("subset"), of_images, start, stop, step, size, is_job)


def task_frames(request: Request, task: Task, is_own_export: bool) -> tuple[list[Image], Frames]:
    """The frames in time order, and by their number in the task."""
    place = request.footage.find(task.file, task.name, *task.aliases)
    if task.of_images:
        return _uploaded_images(request, task, place)
    if place is None and task.id is not None:
        return _frames_in_a_project(task)
    images = request.footage.frames(place or task.images_dir, task.file)
    if is_own_export and are_positions([task.stop], place):
        return images, by_position(images)
    named = by_name_number(images)
    if named and named_as_by_cvat(image.file for image in images):
        # FFmpeg can write the same names, but counts from 1.
        saved_by_cvat = place is None or all(n in task.numbers(-1) for n in named)
        if saved_by_cvat or min(named) != 1:
            return images, named

    frames, numbers = by_position(images), task.numbers()
    if task.stop is not None and len(images) == len(numbers) and not (place and place.is_file()):
        return images, dict(zip(numbers, images, strict=True))
    if named and max(named) - min(named) >= len(named):
        raise UserError(
            f"{task.file}: the numbers of the frames in {place or task.images_dir} have gaps, "
            "so their places in the video cannot be known; name the video itself with --video"
        )
    if numbers and numbers[-1] > len(images):  # decoders may differ on a video's very last frame
        raise UserError(
            f"{task.file} is for frames {task.start} to {task.stop}, but "
            f"{place or task.images_dir} has {len(images)} frames: is it another video?"
        )
    return images, frames


def _frames_in_a_project(task: Task) -> tuple[list[Image], Frames]:
    numbers, frames = task.numbers(), {}
    for file in image_files(task.images_dir):
        if named_as_by_cvat([file]) and (n := (frame_number(file) or 0) - task.offset) in numbers:
            frames[n] = describe_image(file)
    if not frames:
        raise UserError(
            f"{task.file} has no frames of {task.name!r} in {task.images_dir}; "
            "name the folder of the videos with --video"
        )
    return list(frames.values()), frames


def _uploaded_images(
    request: Request, task: Task, place: Path | None
) -> tuple[list[Image], Frames]:
    """As ``task_frames``, for a task that was made of images.

    Its tracks name no image. CVAT numbers the images in the order of their names as text.
    """
    folder = place or task.images_dir
    if folder.is_file():
        images = ordered = request.footage.frames(folder, task.file)
    else:
        below = sorted(p for p in folder.rglob("*") if p.suffix.lower() in IMAGE_SUFFIXES)
        parents = dict.fromkeys(
            file.parent for file in below if all(map(is_visible, file.relative_to(folder).parts))
        )
        images = [i for p in parents or [folder] for i in request.footage.frames(p, task.file)]
        ordered = sorted(images, key=lambda image: image.file)
    numbers = task.numbers(task.start + task.step * (len(images) - 1))
    if ordered != images:
        request.note(
            f"{task.file}: took the images in CVAT's default order, in which 10 comes before 2. "
            "If the task was sorted in another way, export it as 'CVAT for images'"
        )
    if len(images) == len(numbers):
        return images, dict(zip(numbers, ordered, strict=True))
    is_part = task.start > 0 or task.step > 1 or task.is_job
    if place and place.is_dir() and is_part and numbers and numbers[-1] < len(images):
        return images, dict(enumerate(ordered))  # the whole upload
    raise UserError(
        f"{task.file} is for {len(numbers)} images, which it does not name, but {folder} has "
        f"{len(images)}, so their numbers cannot be known; export it as 'CVAT for images'"
    )

"""Matching one label file for each frame to frames, for VOC and YOLO."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from ...utils.errors import UserError
from ...utils.progress import progress
from ...video.image_files import IMAGE_SUFFIXES
from .footage import describe_image, image_files
from .listed import require_numbers
from .numbering import (
    are_positions,
    by_position,
    first_number,
    frame_at,
    frame_number,
    has_copies,
    named_as_by_cvat,
    sequence_name,
)
from .request import Request
from .source import Image, Video, split_named_in

_IMAGE_FOLDERS = {"labels": ["images"], "annotations": ["JPEGImages", "images"]}


@dataclass
class Subsets:
    """What a data set's own files say about its frames. Folders are those of the labels."""

    folders: dict[Path, str | None] = field(default_factory=dict)  # the split of a whole folder
    lists: dict[Path, dict[str, str | None]] = field(default_factory=dict)  # of each listed frame
    listed_is_labeled: bool = False  # a listed frame that has no file is empty
    own_exports: set[Path] = field(default_factory=set)  # the folders that mmvid wrote

    def add(self, frame: Path, split: str | None) -> None:
        """List a frame, named as its label file without the suffix. In both splits, it trains."""
        known = self.lists.setdefault(frame.parent, {})
        if known.get(frame.name.lower()) != "train":
            known[frame.name.lower()] = split

    def split_of(self, folder: Path, root: Path) -> str | None:
        stated = next(
            (self.folders[p] for p in (folder, *folder.parents) if p in self.folders), None
        )
        return stated or split_named_in(folder.relative_to(root))


def read_per_frame(
    request: Request,
    files: list[Path],
    add: Callable[[Path, Image], None],
    missing: str | None,
    subsets: Subsets,
) -> list[Video]:
    """Files in one folder whose names differ only in a final number are one video.

    Args:
        add: reads one file into its frame.
        missing: "unlabeled" or "empty", for a frame with no file. With None it is empty, unless
            most frames have no file: then the user must say.
    """
    root = request.path
    if not files or root.is_file():
        raise UserError(f"{root} is not a folder that holds label files of this format")
    images_in = cache(_images_by_sequence)
    videos: list[Video] = []
    omitted: list[Image] = []  # frames with no file
    unlisted: list[Image] = []  # frames of a video that a list of its frames leaves out
    groups = _groups(request, files, subsets, images_in)
    for (folder, prefix), labels in progress(groups.items(), "Reading labels"):
        name = (folder.relative_to(root) / prefix).as_posix().strip(".") or folder.name
        splits = subsets.lists.get(folder, {})
        stems = [file.stem.lower() for file in labels]
        place = request.footage.find(folder, name, folder.name) if labels else request.footage.path
        images = list(map(describe_image, images_in(place or _images_dir(folder)).get(prefix, [])))
        by_stem = {Path(image.file).stem.lower(): image for image in images}
        if labels and folder in subsets.own_exports:
            numbers = (frame_number(f"{stem}.txt") for stem in (*stems, *splits))
            by_stem = {} if are_positions(numbers, place) else by_stem
        listed = []
        if absent := [file for file in labels if file.stem.lower() not in by_stem]:
            listed = [stem for stem in splits if sequence_name(f"{stem}.txt") == prefix]
            if not place or (len(absent) < len(labels) and not listed):
                raise UserError(
                    f"{absent[0]} has no image of its name in {place or _images_dir(folder)}; "
                    "name its video with --video"
                )
            images = request.footage.frames(place, folder)
            by_stem = _by_number(request, folder, stems, listed, images)

        for file, stem in zip(labels, stems, strict=True):
            add(file, by_stem[stem])
        known = set(stems)
        if subsets.listed_is_labeled:
            known |= splits.keys() & by_stem.keys()
        split_of = {id(by_stem[stem]): splits.get(stem) for stem in known}
        rest = (image for image in images if id(image) not in split_of)
        (unlisted if listed else omitted).extend(rest)
        videos += _divide(name, images, split_of, subsets.split_of(folder, root))

    _settle_missing(request, omitted, sum(len(video.images) for video in videos), missing)
    if unlisted:
        meaning = request.settle_missing(unlisted, "unlabeled")
        request.note(
            f"{len(unlisted)} frames are in no list, and are taken as {meaning} (see --missing)"
        )
    used = {image.file for video in videos for image in video.images}
    unused = [f for f in request.files(*IMAGE_SUFFIXES) if str(f) not in used]
    if unused and not request.footage.path:
        request.note(
            f"left out {len(unused)} images that have no folder of labels, the first {unused[0]}"
        )
    return videos


def _groups(
    request: Request, files: list[Path], subsets: Subsets, images_in: Callable[[Path], dict]
) -> dict[tuple[Path, str], list[Path]]:
    """The label files by folder and sequence. A sequence of backgrounds may have none."""
    groups: dict[tuple[Path, str], list[Path]] = {}
    for file in files:
        groups.setdefault((file.parent, sequence_name(file)), []).append(file)
    listed = [folder for folder in subsets.lists if folder.is_relative_to(request.path)]
    folders = dict.fromkeys([*(folder for folder, _ in groups), *listed])
    video = request.footage.path
    if video and len(folders) > 1:
        return groups
    for folder in folders:
        prefixes = images_in(video or _images_dir(folder))
        if not video or any(prefix in prefixes for _, prefix in groups):
            groups |= {
                (folder, prefix): [] for prefix in prefixes if (folder, prefix) not in groups
            }
    return groups


def _images_by_sequence(folder: Path) -> dict[str, list[Path]]:
    groups: dict[str, list[Path]] = {}
    for file in image_files(folder):
        groups.setdefault(sequence_name(file), []).append(file)
    return groups


def _images_dir(labels: Path) -> Path:
    """Where the images are: ``images/train`` for ``labels/train``, or else ``labels`` itself."""
    for i, part in reversed(list(enumerate(labels.parts))):
        for other in _IMAGE_FOLDERS.get(part.lower(), []):
            if (folder := Path(*labels.parts[:i], other, *labels.parts[i + 1 :])).is_dir():
                return folder
    return labels


def _by_number(
    request: Request, folder: Path, stems: list[str], listed: list[str], images: list[Image]
) -> dict[str, Image]:
    """The frames of labels and of ``listed`` images, by the numbers that end their names."""
    stems = list(dict.fromkeys([*stems, *listed]))
    files = [f"{stem}.txt" for stem in stems]
    numbers = require_numbers(files, [frame_number(file) for file in files], folder)
    if listed and named_as_by_cvat(files):
        first = request.first_frame() or 0
    else:
        first = first_number(request, numbers, len(images), folder)
    frames = by_position(images, first)
    return {s: frame_at(frames, n, folder / s) for s, n in zip(stems, numbers, strict=True)}


def _divide(
    name: str, images: list[Image], splits: dict[int, str | None], default: str | None
) -> Iterator[Video]:
    """One video for each split. ``splits`` is by the ``id`` of each labelled image."""
    if len(stated := set(splits.values())) == 1:  # unlabelled frames stay with the others
        default = stated.pop() or default
    parts: dict[str, list[Image]] = {}
    for image in images:
        parts.setdefault(splits.get(id(image)) or default or "train", []).append(image)
    for split, frames in parts.items():
        if has_copies([image.file for image in frames]):  # augmented, so they form no video
            yield from (Video(f"{name}/{Path(i.file).stem}", [i], split) for i in frames)
        else:
            yield Video(name if len(parts) == 1 else f"{name} ({split})", frames, split)


def _settle_missing(
    request: Request, omitted: list[Image], total: int, default: str | None
) -> None:
    count = f"{len(omitted)} of {total} frames have no label file"
    if not request.missing() and omitted and default is None and 2 * len(omitted) >= total - 1:
        raise UserError(
            f"{count}: pass --missing empty if they show no object, "
            "or --missing unlabeled if nobody labelled them"
        )
    meaning = request.settle_missing(omitted, default or "empty")
    if omitted:
        request.note(f"{count}, and are taken as {meaning} (see --missing)")

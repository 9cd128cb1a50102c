"""The files around YOLO labels: class names, and the yaml or lists that give the splits."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml

from ...utils.errors import UserError
from ...utils.limits import DEPTH, read_bytes
from ...utils.outputs import has_record
from ...video.image_files import IMAGE_SUFFIXES
from ..video_names import is_layout_name
from .per_frame import Subsets
from .request import Request
from .source import split_named_in
from .text_table import read_lines, read_names

YAML_SUFFIXES = (".yaml", ".yml")
# The first line of the yaml that we write. It is a comment, since CVAT takes any key for a split.
EXPORT_MARK = "# Written by mmvid. The numbers in the frames' names count the frames from 0."


@dataclass
class Dataset:
    """The file that holds the class names and, if it is a yaml, its other settings."""

    file: Path
    names: dict[int, str]
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def keypoint_values(self) -> int:
        """How many values of a pose follow the box in each row."""
        try:
            count, size = map(int, self.settings.get("kpt_shape", (0, 0)))
        except (TypeError, ValueError):
            raise UserError(f"{self.file}: kpt_shape must be two whole numbers") from None
        return count * size

    @property
    def is_own_export(self) -> bool:
        """Whether mmvid wrote it. Its first exports have no mark, but a record in ``.mmvid``."""
        return has_record(self.file.parent) or EXPORT_MARK in read_lines(self.file)


def find_datasets(request: Request, folders: Iterable[Path]) -> dict[Path, Dataset | None]:
    """For each folder of labels, the nearest yaml or list of class names at or above it."""
    root, look_in = request.path, cache(_read_dataset)
    # Look one level above the source, and further while in folders such as labels/train.
    above = [root.parent]
    while is_layout_name(root.name) and is_layout_name(above[-1].name):
        above.append(above[-1].parent)

    def nearest(folder: Path) -> Dataset | None:
        inside = [p for p in (folder, *folder.parents) if p.is_relative_to(root)]
        folders_to_try = [*((p, True) for p in inside), *((p, False) for p in above)]
        found = (dataset for place in folders_to_try if (dataset := look_in(*place)))
        # labelImg leaves a classes.txt among the labels; a yaml above them gives the splits too.
        first = next(found, None)
        if first and not first.settings:
            return next((d for d in found if d.settings and d.names == first.names), first)
        return first

    datasets = {folder: nearest(folder) for folder in folders}
    for file in {d.file for d in datasets.values() if d and not d.file.is_relative_to(root)}:
        request.note(f"took the class names from {file}")
    return datasets


def _read_dataset(folder: Path, in_source: bool) -> Dataset | None:
    files = sorted(p for p in folder.glob("[!.]*.*") if p.suffix.lower() in YAML_SUFFIXES)
    found = [read_yaml(file) for file in files if _describes_a_dataset(file)]
    found = [d for d in found if d.file.stem == "data"] or found
    if any(d.names != found[0].names or _splits(d) != _splits(found[0]) for d in found):
        raise UserError(
            f"{found[0].file} and {found[1].file.name} describe different data sets; "
            "give the right one as the source"
        )
    if found:
        return found[0]
    patterns = ("[!.]*.names", "classes.txt", *(["labels.txt"] if in_source else []))
    for file in (file for pattern in patterns for file in sorted(folder.glob(pattern))):
        return Dataset(file, dict(enumerate(read_names(file))))
    return None


def _describes_a_dataset(file: Path) -> bool:
    """Whether a yaml has ``names``. It is not parsed, so that a broken one is refused later."""
    text = read_bytes(file, "text").removeprefix(BOM_UTF8)
    return file.stem == "data" or bool(re.search(rb"(?m)(^|[{,] ?)[\"']?names\b", text))


def read_yaml(file: Path) -> Dataset:
    try:
        # BaseLoader keeps all values as text, so that a class called "no" stays one.
        settings = yaml.load("\n".join(read_lines(file, "YAML")), yaml.BaseLoader)
        names = settings["names"]
        if isinstance(names, str):
            names = read_names(file.parent / PureWindowsPath(names).name)
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return Dataset(file, {int(key): str.strip(name) for key, name in pairs}, settings)
    except UserError:
        raise
    except (yaml.YAMLError, RecursionError, OSError, KeyError, TypeError, ValueError):
        raise UserError(f"{file} has no readable list of `names`") from None


def is_image_list(file: Path) -> bool:
    with file.open(encoding="utf-8-sig", errors="replace") as text:
        first = text.read(5000).strip().partition("\n")[0]
    return os.path.splitext(first.strip())[1].lower() in IMAGE_SUFFIXES


def read_subsets(request: Request, datasets: Iterable[Dataset], lists: list[Path]) -> Subsets:
    """A yaml names a folder or a list for each split. Any other list is known by its name."""
    subsets = Subsets(listed_is_labeled=True)
    stated: dict[Path, str | None] = {}
    for dataset in datasets:
        base = dataset.file.parent
        if dataset.is_own_export:
            subsets.own_exports.add(base / "labels" / "train")
        if isinstance(path := dataset.settings.get("path"), str) and (base / path).is_dir():
            base = Path(os.path.abspath(base / path))
        for split, entry in _splits(dataset):
            is_list = entry.lower().endswith(".txt")
            place = _locate(base, entry if is_list else _labels_of(entry))
            if place and (stated if is_list else subsets.folders).setdefault(place, split) != split:
                request.note(f"{dataset.file} gives {entry} for both splits; it is for training")
    for file in dict.fromkeys([*stated, *lists]):
        _add_list(subsets, file, stated.get(file) or _split_called(file.stem))
    return subsets


def _add_list(subsets: Subsets, file: Path, split: str | None) -> None:
    labels_of = cache(lambda images: _locate(file.parent, _labels_of(images)))
    for entry in map(PureWindowsPath, read_names(file)):
        if folder := labels_of(str(entry.parent)):
            subsets.add(folder / entry.stem, split)


def _splits(dataset: Dataset) -> list[tuple[str, str]]:
    """Each split with a folder or a list of its images, those for training first."""
    found = []
    for key, value in dataset.settings.items():
        if split := _split_called(key):
            entries = value if isinstance(value, list) else [value]
            found += [(split, entry) for entry in entries if entry and isinstance(entry, str)]
    return sorted(found)


def _split_called(name: str) -> str | None:
    return split_named_in(name) or ("train" if "train" in name.lower() else None)


def _labels_of(images: str) -> str:
    """Ultralytics finds the labels by changing the last ``images`` in a path to ``labels``."""
    parts = list(PureWindowsPath(images).parts)
    if "images" in parts:
        parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
    return "/".join(parts)


def _locate(base: Path, stated: str) -> Path | None:
    """The longest ending of a path that is under ``base``.

    The start is often of another machine, or is CVAT's ``data/`` or Roboflow's ``../``.
    """
    parts = [part for part in stated.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    endings = [parts[start:] for start in range(len(parts))][-DEPTH:] or [[]]
    for ending in endings:
        # CVAT writes no folder of labels for a subset that has no boxes, only one of images.
        images = ["images" if part == "labels" else part for part in ending]
        if any(os.path.exists(base.joinpath(*form)) for form in (ending, images)):
            return base.joinpath(*ending)
    return None

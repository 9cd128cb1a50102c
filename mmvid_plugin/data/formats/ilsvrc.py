"""ImageNet VID and DET in the official tree, release 2015 or 2017. No list file is read."""

import os
from pathlib import Path

import numpy as np

from ...utils.errors import UserError
from ...utils.progress import progress
from ...utils.spacing import evenly_spaced
from ..class_names import IMAGENET_VID
from .request import Request
from .source import Image, Source, Video
from .voc import read_voc_xml

TRAIN_FRAMES_PER_VIDEO = 15
STILLS_PER_CLASS = 2000


def read(request: Request) -> Source:
    root = _find_root(request.path)
    annotations, data = root / "Annotations", root / "Data"
    folders = {split: _xml_folders(annotations / "VID" / split) for split in ("train", "val")}
    stills = _xml_folders(annotations / "DET" / "train")
    names = [folder.name for split in folders.values() for folder in split]
    if not names:
        found = ", ".join(sorted(p.name for p in annotations.iterdir())) or "nothing"
        if (annotations / "CLS-LOC").is_dir():
            found += " (CLS-LOC is the localisation set, as on Kaggle, and has no videos)"
        raise UserError(f"{annotations} holds {found}; Annotations/VID/train or val is missing")

    release = "2017" if any(name.startswith("ILSVRC2017") for name in names) else "2015"
    parts = {f"Annotations/VID/{split}": bool(found) for split, found in folders.items()}
    parts |= {"Data/VID": (data / "VID").is_dir(), "Annotations/DET/train": bool(stills)}
    if stills:
        parts["Data/DET"] = (data / "DET").is_dir()
    missing = ", ".join(part for part, found in parts.items() if not found)
    request.note(
        f"{root}: found the ILSVRC{release} release" + (f"; missing {missing}" if missing else "")
    )
    if release == "2017":
        request.note(
            "most published scores are on the 555 validation videos of 2015; 2017 adds more"
        )

    videos = [
        _read_video(folder, files, annotations / "VID", split)
        for split in folders
        for folder, files in progress(folders[split].items(), f"Reading VID {split}")
    ]
    images = _read_stills(stills, annotations / "DET")
    return Source(list(IMAGENET_VID.values()), videos, images, data / "VID", data / "DET")


def _find_root(path: Path) -> Path:
    for root in (path, *sorted(path.glob("ILSVRC*"))):
        if (root / "Annotations").is_dir():
            return root
    raise UserError(f"{path} is not an ILSVRC tree: it has no Annotations folder")


def _xml_folders(top: Path) -> dict[Path, list[str]]:
    folders = {
        Path(folder): sorted(f for f in files if f.endswith(".xml") and f[0] != ".")
        for folder, _, files in os.walk(top, followlinks=True)
    }
    return {folder: files for folder, files in sorted(folders.items()) if files}


def _read_images(folder: Path, files: list[str], top: Path, only_vid: bool) -> list[Image]:
    prefix = top.parent.with_name("Data") / top.name / folder.relative_to(top)
    images = [read_voc_xml(folder / f, f"{prefix}/{f.removesuffix('.xml')}.JPEG") for f in files]
    for file, image in zip(files, images, strict=True):
        if only_vid and (unknown := [b.name for b in image.boxes if b.name not in IMAGENET_VID]):
            raise UserError(f"{folder / file}: {unknown[0]!r} is not a class of ImageNet VID")
        known = (box for box in image.boxes if box.name in IMAGENET_VID)
        image.boxes = [box._replace(name=IMAGENET_VID[box.name]) for box in known]
    return images


def _read_video(folder: Path, files: list[str], top: Path, split: str) -> Video:
    images = _read_images(folder, files, top, only_vid=True)
    for image in images:
        image.marked = False
    if split == "train":
        for image in _evenly([image for image in images if image.boxes], TRAIN_FRAMES_PER_VIDEO):
            image.marked = True
    return Video(folder.relative_to(top).as_posix(), images, split)


def _read_stills(folders: dict[Path, list[str]], top: Path) -> list[Image]:
    """DET's images of VID's classes, capped by class so that dogs and birds do not swamp VID."""
    by_class: dict[str, list[Image]] = {}
    for folder, files in progress(folders.items(), "Reading DET"):
        for image in _read_images(folder, files, top, only_vid=False):
            for name in {box.name for box in image.boxes}:
                by_class.setdefault(name, []).append(image)
    chosen = {i.file: i for images in by_class.values() for i in _evenly(images, STILLS_PER_CLASS)}
    return [chosen[file] for file in sorted(chosen)]


def _evenly(images: list[Image], count: int) -> list[Image]:
    return [images[i] for i in evenly_spaced(np.arange(len(images)), count)]

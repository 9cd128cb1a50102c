"""PASCAL VOC XML, one file for each frame. ImageNet uses the same layout."""

from pathlib import Path

from .per_frame import Subsets, read_per_frame
from .request import Request
from .source import Box, Image, Source, split_named_in, upright_bounds
from .text_table import read_names
from .xml_files import number, read_xml


def read(request: Request) -> Source:
    def add(file: Path, image: Image) -> None:
        drawn = read_voc_xml(file, image.file)
        image.add_boxes(drawn.boxes, drawn.width, drawn.height, file)

    files = request.files(".xml")
    videos = read_per_frame(request, files, add, "unlabeled", _read_image_sets(files))
    return Source(sorted({box.name for v in videos for i in v.images for box in i.boxes}), videos)


def _read_image_sets(files: list[Path]) -> Subsets:
    """The splits in ``ImageSets/Main``. Its lists for single classes, as ``car_val``, are not."""
    subsets = Subsets()
    roots = {p for file in files for p in file.parents[:3] if p.name.lower() == "annotations"}
    for root in sorted(roots):
        for path in sorted(root.parent.glob("ImageSets/Main/*.txt")):
            split = "train" if path.stem.lower() == "train" else split_named_in(path.stem)
            for name in read_names(path) if split and "_" not in path.stem else ():
                subsets.add(root / name, split)
    return subsets


def read_voc_xml(path: Path, image_file: str) -> Image:
    """Coordinates are kept as they are: the width of a box is xmax - xmin."""
    root, boxes = read_xml(path, "annotation", "a VOC file"), []
    for item in root.findall("object"):
        fields = {child.tag: child.text for child in (*item, *item.iterfind("bndbox/*"))}
        x1, y1, x2, y2 = (number(fields.get(t), t, path) for t in ("xmin", "ymin", "xmax", "ymax"))
        track = fields.get("trackid")  # as ImageNet writes it. CVAT uses an attribute.
        degrees = 0.0
        if "attributes" in fields:
            track = track or item.findtext("attributes/attribute[name='track_id']/value")
            rotation = item.findtext("attributes/attribute[name='rotation']/value")
            degrees = number(rotation or "0", "rotation", path)
        track_id = -1 if track is None else int(number(track, "the track id", path))
        boxes.append(
            Box(
                (fields.get("name") or "").strip(),
                upright_bounds(x1, y1, x2, y2, degrees),
                track_id if track_id >= 0 else None,
                ignored=(fields.get("difficult") or "").strip().lower() in ("1", "true"),
            )
        )
    width, height = (
        number(root.findtext(f"size/{t}") or "0", t, path) for t in ("width", "height")
    )
    return Image(image_file, int(width), int(height), boxes)

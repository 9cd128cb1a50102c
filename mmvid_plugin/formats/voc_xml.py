"""One image's annotations in the PASCAL VOC layout, which ImageNet also uses."""

from pathlib import Path
from xml.etree import ElementTree

from ..errors import UserError
from .source import Box, Image


def read_voc_xml(path: Path, image_file: str) -> Image:
    """Coordinates are kept as they are: the width of a box is xmax - xmin."""

    def number(element: ElementTree.Element | None, tag: str) -> float:
        text = None if element is None else element.findtext(tag)
        try:
            return float(text or "")
        except ValueError:
            raise UserError(f"{path}: <{tag}> is missing or is not a number") from None

    try:
        root = ElementTree.fromstring(path.read_bytes())
    except ElementTree.ParseError as error:
        raise UserError(f"{path} is not valid XML: {error}") from None
    boxes = []
    for item in root.findall("object"):
        corners = item.find("bndbox")
        x1, y1, x2, y2 = (number(corners, tag) for tag in ("xmin", "ymin", "xmax", "ymax"))
        track = int(number(item, "trackid")) if item.find("trackid") is not None else None
        boxes.append(Box(item.findtext("name", "").strip(), (x1, y1, x2 - x1, y2 - y1), track))
    size = root.find("size")
    return Image(image_file, int(number(size, "width")), int(number(size, "height")), boxes)

"""Reading XML, with errors that name the file."""

import math
from pathlib import Path
from xml.etree import ElementTree

from ...utils import limits
from ...utils.errors import UserError


def read_xml(path: Path, root_tag: str, description: str) -> ElementTree.Element:
    data = limits.read_bytes(path, "XML").lstrip()
    limits.require_at_most(4 * limits.ROWS, tags := data.count(b"<"), "tags", path)
    if b"<!ENTITY" in data:  # a few lines of entities can expand to gigabytes
        raise UserError(f"{path} is not {description}: it defines XML entities")
    try:
        root = ElementTree.fromstring(data)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise UserError(f"{path} is not valid XML: {error}") from None
    if root.tag != root_tag:
        raise UserError(
            f"{path} is not {description}: it starts with <{root.tag}>, not <{root_tag}>"
        )
    # A file with few tags cannot be too deep.
    level = [root] if tags > 2 * limits.DEPTH else []
    for _ in range(limits.DEPTH):
        if not (level := [child for element in level for child in element]):
            return root
    raise UserError(f"{path} is nested too deeply; the limit is {limits.DEPTH} levels")


def number(text: str | None, name: str, path: Path) -> float:
    """The finite number in ``text``, which is the value called ``name`` in the file ``path``."""
    try:
        value = float(text or "")
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise UserError(
            f"{path}: {name} is {'missing' if text is None else repr(text)}, not a number"
        )
    return value

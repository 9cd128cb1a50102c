"""Turning the rows of COCO-style JSON into numpy columns."""

import re
from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta, Raw, Struct

from ..utils.errors import UserError
from ..utils.files import StrPath, read_json

NONE = -1  # stands for an id that is absent or null
Id = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Number = float | None  # null is read as NaN
Columns = dict[str, np.ndarray]

_DESCRIPTION = "a CocoVID file"
# Rows take ten times the memory as Python objects, so only this many exist at once.
_ROWS_AT_ONCE = 50_000


class NamedRow(Struct):
    id: Id
    name: str | int = ""


class ImageRow(Struct, gc=False):
    id: Id
    file_name: str = ""
    width: Id = 0
    height: Id = 0
    video_id: Id | None = None
    frame_id: Id | None = None
    is_vid_train_frame: bool = False
    is_labeled: bool = True


class BoxRow(Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[Number, Number, Number, Number]
    instance_id: Id | None = None
    iscrowd: bool = False
    ignore: bool = False


class _Header(Struct, kw_only=True):
    categories: list[NamedRow]
    videos: list[NamedRow] = []
    info: Any = None


class _File(_Header, kw_only=True):
    images: Raw
    annotations: Raw = Raw(b"[]")


class Header(NamedTuple):
    classes: tuple[str, ...]  # in order of id
    category_ids: np.ndarray
    video_names: dict[int, str]
    info: dict[str, Any]


def read_header(path: Path) -> Header:
    return _header(path, read_json(path, _Header, _DESCRIPTION))


def read_columns(path: Path) -> tuple[Header, Columns, Columns]:
    """The header, and the columns of the images and of the annotations, in the file's order."""
    content = read_json(path, _File, _DESCRIPTION)
    header = _header(path, content)
    objects = _chunks(path, "annotations", content.annotations, BoxRow)
    images = _chunks(path, "images", content.images, ImageRow)
    del content  # and with it the file's bytes, before the chunks are copied
    images, objects = ({k: np.concatenate(t.pop(k)) for k in list(t)} for t in (images, objects))
    return header, images, objects


def columns(rows: Sequence[Any], schema: type[Struct]) -> Columns:
    """One array for each field. Text is UTF-8 bytes, and ``bbox`` is (N, 4) x1, y1, x2, y2."""
    result = {}
    array: np.ndarray
    for field in msgspec.structs.fields(schema):
        values = map(attrgetter(field.name), rows)
        if field.name == "bbox":
            array = np.fromiter(chain.from_iterable(values), float, 4 * len(rows)).reshape(-1, 4)
            array[:, 2:] += array[:, :2]
        elif field.type is str:
            array = np.array([value.encode() for value in values], np.bytes_)
        elif field.default is None:
            array = np.fromiter((NONE if value is None else value for value in values), np.int64)
        else:
            dtype = {bool: bool, Number: float}.get(field.type, np.int64)
            array = np.fromiter(values, dtype, len(rows))
        result[field.name] = array
    return result


def look_up(wanted: np.ndarray, ids: np.ndarray, subject: str, field: str) -> np.ndarray:
    """The position in ``ids`` of each of ``wanted``. The first unknown one is an error."""
    unknown = np.flatnonzero(~np.isin(wanted, ids))
    if len(unknown):
        raise UserError(f"{subject} {unknown[0]} has the unknown {field} {wanted[unknown[0]]}")
    order = np.argsort(ids)
    return order[np.searchsorted(ids[order], wanted)]


def require_unique(path: StrPath, what: str, values: np.ndarray) -> None:
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < len(values):
        raise UserError(f"{path}: the {what} {distinct[counts > 1][0]} is used more than once")


def _header(path: Path, content: _Header) -> Header:
    if not content.categories:
        raise UserError(f"{path} lists no categories")
    rows = sorted(content.categories, key=attrgetter("id"))
    names, ids = tuple(str(row.name).strip() for row in rows), np.array([row.id for row in rows])
    if "" in names:
        raise UserError(f"{path}: category {ids[names.index('')]} has no name")
    require_unique(path, "category name", np.array(names))
    require_unique(path, "category id", ids)
    info = content.info if isinstance(content.info, dict) else {}
    return Header(names, ids, {video.id: str(video.name) for video in content.videos}, info)


def _chunks(path: Path, key: str, text: Raw, schema: Any) -> dict[str, Any]:
    """Decode the JSON list ``text`` a part at a time. Returns each field's parts, as arrays."""
    chunks, start = [], 0
    try:
        rows = msgspec.json.decode(text, type=list[Raw])
        for start in range(0, max(len(rows), 1), _ROWS_AT_ONCE):
            part = b"[" + b",".join(rows[start : start + _ROWS_AT_ONCE]) + b"]"
            chunks.append(
                columns(msgspec.json.decode(part, type=list[schema], strict=False), schema)
            )
    except (msgspec.ValidationError, UnicodeDecodeError, RecursionError) as error:
        # msgspec counts rows from the start of the part, and calls the list "$".
        cause = re.sub(r"\$\[(\d+)\]", lambda row: f"$[{start + int(row[1])}]", str(error))
        raise UserError(f"{path} is not {_DESCRIPTION}: {cause.replace('$', key)}") from None
    return {name: [chunk[name] for chunk in chunks] for name in chunks[0]}

"""Tables of numbers in text files, as programs and spreadsheets save them."""

import math
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ...utils import limits
from ...utils.errors import UserError


def read_lines(path: Path, kind: str = "text") -> list[str]:
    data = limits.read_bytes(path, kind)
    limits.require_at_most(limits.ROWS, max(data.count(b"\n"), data.count(b"\r")), "rows", path)
    try:
        lines = data.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    longest = max(map(len, lines), default=0)
    limits.require_at_most(limits.LINE_LENGTH, longest, "characters in a line", path)
    return lines


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(f"{line}\n" for line in lines)


def read_names(path: Path) -> list[str]:
    return [line.strip() for line in read_lines(path) if line.strip()]


def read_number_table(path: Path, columns: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The (N,) line numbers and the (N, C) values of a table whose rows are equally long."""
    lines, values, width = array("q"), array("d"), 0
    for number, row in number_rows(path, columns):
        if len(row) != (width := width or len(row)):
            raise UserError(
                f"{path}, line {number} has {len(row)} values; expected {width}, as above"
            )
        lines.append(number)
        values.extend(row)
    return np.array(lines), np.array(values).reshape(-1, width or len(columns))


def number_rows(path: Path, columns: Sequence[str]) -> Iterator[tuple[int, list[float]]]:
    """The rows with their line numbers. Each has at least the named ``columns``.

    Cells are separated by semicolons, tabs, bars, commas or spaces. Empty rows, comments, and text
    above the first row of numbers are skipped.

    Args:
        columns: for each, the names that a header may call it, as "usual|other". A header that has
            one of them in another place is an error.
    """
    order = ", ".join(column.split("|")[0] for column in columns)
    started = has_header = False
    title = 0
    for number, line in enumerate(read_lines(path), 1):
        try:  # most rows are plain, and this is several times as fast
            values = list(map(float, line.split("," if "," in line else None)))
        except ValueError:
            values = []
        if not values or not math.isfinite(sum(values)):
            cells = _cells(line)
            if not cells or cells[0].startswith("#"):
                continue
            parsed = [_number(cell) for cell in cells]
            if not started and _is_text(parsed, len(columns)):
                has_header |= _is_header(path, cells, columns, order)
                title = title or number
                continue
            for cell, value in zip(cells, parsed, strict=True):
                if value is None or not math.isfinite(value):
                    raise UserError(f"{path}, line {number}: {cell[:50]!r} is not a number")
            values = [value or 0.0 for value in parsed]
        if len(values) < len(columns):
            raise UserError(
                f"{path}, line {number} has {len(values)} values; expected at least these: {order}"
            )
        started = True
        yield number, values
    if title and not (started or has_header):
        raise UserError(f"{path}, line {title} is text, and no rows of numbers follow: {order}")


def _is_text(values: list[float | None], columns: int) -> bool:
    """Whether a row is a title or a header, and not a row of numbers with a fault in it."""
    numbers = sum(value is not None for value in values)
    if values[0] is not None and (numbers == len(values) or len(values) >= columns):
        return False
    return numbers < max(len(values), columns) / 2


def _cells(line: str) -> list[str]:
    line = line.strip()
    if re.search(r"[;\t|]", line):  # then a comma is a decimal mark
        cells = re.split(r"[;\t|]", line.replace(",", "."))
    else:
        cells = line.split(",") if "," in line else line.split()
    cells = [cell.strip().strip("\"'").strip() for cell in cells]
    filled = [i for i, cell in enumerate(cells) if cell]
    return cells[filled[0] : filled[-1] + 1] if filled else []


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def _is_header(path: Path, cells: list[str], columns: Sequence[str], order: str) -> bool:
    """Whether a row of text names some of the columns. One in the wrong position is refused."""
    if len(cells) < len(columns):
        return False
    named = False
    for place, cell in enumerate(cells[: len(columns)]):
        expected = [i for i, names in enumerate(columns) if cell.lower() in names.split("|")]
        if expected and place not in expected:
            raise UserError(f"{path} has {cell!r} as column {place + 1}; the order must be {order}")
        named |= bool(expected)
    return named

"""The most that a label or detections file may hold. ``docs/data.md`` lists these for users."""

from pathlib import Path

from .errors import UserError

DEPTH = 100  # of XML elements, and of folders in a zip
FRAME_NUMBER = 10_000_000  # over 90 hours at 30 frames a second
ROWS = 5_000_000  # of one text table, or boxes of one XML file
BOXES_IN_A_FRAME = 10_000
IGNORED_REGIONS_IN_A_FRAME = 500  # in VisDrone
LINE_LENGTH = 1_000_000
FILE_BYTES = {"YAML": 2**20, "text": 2**29, "XML": 2**30, "JSON": 2**32}
ZIP_FILES = 2_000_000
ZIP_BYTES = 2**38
# A zip may always unpack to the first size. Past it, only to that many times its own size.
SMALL_ZIP_BYTES, ZIP_RATIO = 2**27, 200


def require_at_most(limit: int, count: float, what: str, origin: object) -> None:
    """Refuse the file ``origin`` if it has more than ``limit`` of ``what``, such as "rows"."""
    if count > limit:
        raise UserError(f"{origin} has {count:,.0f} {what}; the limit is {limit:,}")


def require_frame_number(number: float, origin: object) -> None:
    if not 0 <= number <= FRAME_NUMBER:
        raise UserError(
            f"{origin}: there is no frame {number}; the limits are 0 and {FRAME_NUMBER:,}"
        )


def read_bytes(path: Path, kind: str) -> bytes:
    """The content of a file, unless it is past the limit for its ``kind``."""
    require_at_most(FILE_BYTES[kind], path.stat().st_size, f"bytes of {kind}", path)
    return path.read_bytes()

"""Image files, alone and as the frames of a video."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ..utils.errors import DamagedFrameError
from ..utils.files import StrPath
from .frames import DEFAULT_RATE, SQUARE, Frame

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff"}


class ImageFiles:
    """Image files as a video. Without ``times``, it runs at the default frame rate."""

    rate = DEFAULT_RATE
    pixel_aspect = SQUARE

    def __init__(self, paths: list[Path], times: list[float] | None = None) -> None:
        self.paths = paths
        self.times = times or [float(i / self.rate) for i in range(len(paths))]
        self.expected_count: int | None = len(paths)

    def __iter__(self) -> Iterator[Frame]:
        return (Frame(self._read(i), time) for i, time in enumerate(self.times))

    def count(self) -> int:
        return len(self.paths)

    def pick(self, positions: set[int]) -> Iterator[np.ndarray]:
        return map(self._read, sorted(positions))

    def _read(self, position: int) -> np.ndarray:
        return read_image(self.paths[position])


def list_files(folder: Path, suffixes: set[str] | None = None) -> list[Path]:
    """A folder's entries, except hidden ones, in counting order: 2.jpg comes before 10.jpg."""
    paths = (path for path in folder.iterdir() if path.name[0] != ".")
    wanted = (path for path in paths if suffixes is None or path.suffix.lower() in suffixes)
    return sorted(wanted, key=counting_order)


def counting_order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", path.stem.lower())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], path.name


def read_image(path: StrPath) -> np.ndarray:
    """(H, W, 3) uint8 BGR. Grey is repeated, and 16-bit values keep their upper 8 bits."""
    data = read_whole(path)
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
    if image is None:
        raise DamagedFrameError(f"{path} is damaged or is not an image")
    return image


def read_whole(path: StrPath) -> bytes:
    """An image file's bytes. A cut-off JPEG is refused: older OpenCV fills it in with grey."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise DamagedFrameError(f"{path} cannot be read: {error.strerror}") from None
    # A cut-off JPEG has no end marker after its last scan. Nor have some whole ones, to which a
    # camera appended data, so Pillow decides.
    if not data or (
        data.startswith(b"\xff\xd8") and data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda")
    ):
        try:
            Image.open(io.BytesIO(data)).load()
        except OSError:
            raise DamagedFrameError(f"{path} is damaged or is not an image") from None
    return data


def write_jpeg(path: Path, image: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 95])[1].tobytes())

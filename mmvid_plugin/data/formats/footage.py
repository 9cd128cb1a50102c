"""Finding the frames that labels refer to."""

from functools import cached_property
from pathlib import Path

from PIL import ExifTags
from PIL import Image as Pillow

from ...utils.errors import UserError
from ...utils.progress import progress
from ...video.reading import IMAGE_SUFFIXES, find_videos, list_files, open_frames, write_jpeg
from ..video_names import match_video
from .source import Image


class Footage:
    """The user's ``--video``: one video or folder of frames, a folder of them, or nothing.

    Video files are saved as JPEG frames under ``frames_dir``. Images stay where they are.
    """

    def __init__(self, path: Path | None, frames_dir: Path) -> None:
        self.path = path
        self._frames_dir = frames_dir
        self._paired: dict[Path, str] = {}  # for each video, the name of the labels that use it
        self._saved: dict[Path, list[tuple[str, int, int]]] = {}

    @cached_property
    def _videos(self) -> dict[str, Path]:
        return find_videos(self.path) if self.path else {}

    def find(self, labels: Path, name: str, *aliases: str) -> Path | None:
        """The video or folder for the ``labels`` called ``name``, or None without ``--video``."""
        if self.path is None:
            return None
        key = "" if "" in self._videos else match_video((name, *aliases), labels, self._videos)
        if key is None:
            raise UserError(f"{self.path} holds no video called {name!r}")
        found = self._videos[key]
        if self._paired.setdefault(found, name) != name:
            raise UserError(
                f"the labels are of several videos ({self._paired[found]!r}, {name!r}), so --video "
                "must be a folder that holds one of each name"
            )
        return found

    def without_labels(self) -> list[Path]:
        """The videos in a folder of several that no labels were paired with."""
        return [v for v in self._videos.values() if v not in self._paired] if self._paired else []

    def frames(self, place: Path, labels: Path) -> list[Image]:
        """All the frames of a video file or a folder, in order."""
        if place.is_file():
            if place not in self._saved:
                self._saved[place] = self._extract(place)
            return [Image(*frame) for frame in self._saved[place]]
        if not (files := image_files(place)):
            raise UserError(f"{labels} has no frames in {place}; name its video with --video")
        return [describe_image(file) for file in files]

    def _extract(self, video: Path) -> list[tuple[str, int, int]]:
        frames, saved = open_frames(video), []
        folder = self._frames_dir / (
            video.relative_to(self.path or "").as_posix().strip(".") or video.name
        )
        for i, frame in enumerate(progress(frames, f"Reading {video.name}", frames.expected_count)):
            write_jpeg(file := folder / f"{i:06d}.jpg", frame.image)
            saved.append((str(file), frame.image.shape[1], frame.image.shape[0]))
        return saved


def image_files(folder: Path) -> list[Path]:
    return list_files(folder, IMAGE_SUFFIXES) if folder.is_dir() else []


def describe_image(path: Path) -> Image:
    """An image file's upright size, from its header alone."""
    try:
        with Pillow.open(path) as image:
            # The base class's method, since that of a PNG image decodes all its pixels.
            exif, (width, height) = Pillow.Image.getexif(image), image.size
            if image.format == "TIFF":  # Pillow has turned this format's size already
                width, height = exif[ExifTags.Base.ImageWidth], exif[ExifTags.Base.ImageLength]
            if exif.get(ExifTags.Base.Orientation, 1) > 4:  # 5 to 8 swap the sides
                width, height = height, width
    except Pillow.UnidentifiedImageError:
        raise UserError(f"{path} is damaged or is not an image") from None
    except Pillow.DecompressionBombError as error:
        raise UserError(f"{path}: {error}") from None
    return Image(str(path.absolute()), width, height)

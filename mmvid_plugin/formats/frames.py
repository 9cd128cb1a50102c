"""The frames that annotations refer to."""

from pathlib import Path

from PIL import Image as Pillow

from ..errors import UserError
from ..progress import progress
from ..video import open_frames, write_jpeg
from .source import Image


def extract_frames(video: Path, frames_dir: Path, name: str) -> list[Image]:
    """Save a video's frames as ``frames_dir/name/000000.jpg`` and so on."""
    images = []
    frames = open_frames(video)
    for i, frame in enumerate(progress(frames, f"Reading {video.name}", frames.expected_count)):
        height, width = frame.image.shape[:2]
        images.append(Image(f"{name}/{i:06d}.jpg", width, height))
        write_jpeg(frames_dir / images[-1].file, frame.image)
    return images


def describe_image(path: Path, frames_dir: Path) -> Image:
    """An image that stays where it is. Only its header is read."""
    try:
        with Pillow.open(path) as image:
            turned = image.getexif().get(0x0112, 1) > 4  # EXIF orientations 5 to 8 swap the sides
            width, height = image.size[::-1] if turned else image.size
    except Pillow.UnidentifiedImageError:
        raise UserError(f"{path} is damaged or is not an image") from None
    return Image(path.relative_to(frames_dir).as_posix(), width, height)

"""What the names of files say about frames."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePath

from ...utils.errors import UserError
from ..video_names import final_number
from .footage import image_files
from .request import Request
from .source import Image

Frames = Mapping[int, Image]  # by the number that the labels give them

# Roboflow turns clip_mp4-0001.jpg into clip_mp4-0001_jpg.rf.HASH.jpg.
_ROBOFLOW_ENDING = re.compile(r"(_(jpe?g|png|bmp|webp|tiff?))*\.rf\.[0-9a-z]+$", re.IGNORECASE)
_CVAT_FRAME = re.compile(r"frame_\d{6,}")


def original_stem(file: PurePath | str) -> str:
    return _ROBOFLOW_ENDING.sub("", PurePath(file).stem)


def is_from_roboflow(file: PurePath | str) -> bool:
    return original_stem(file) != PurePath(file).stem


def frame_number(file: PurePath | str) -> int | None:
    """The number that ends a file's name, as in ``frame_000012.png``."""
    return final_number(original_stem(file))


def sequence_name(file: PurePath | str) -> str:
    """A file's name without its final number. The frames of one video share it."""
    return re.sub(r"[\W_]*\d*$", "", original_stem(file).lower())


def cvat_frame_name(number: int) -> str:
    """What CVAT calls a frame of a video, counted from 0."""
    return f"frame_{number:06d}"


def named_as_by_cvat(files: Iterable[PurePath | str]) -> bool:
    return all(_CVAT_FRAME.fullmatch(PurePath(file).stem) for file in files)


def has_copies(files: Sequence[PurePath | str]) -> bool:
    """Whether a frame is there several times, as when Roboflow adds augmented copies."""
    return len({original_stem(file) for file in files}) < len(files)


def by_name_number(images: Sequence[Image]) -> Frames:
    """The frames by the numbers in their names. Empty unless each has a number of its own."""
    numbers = [frame_number(image.file) for image in images]
    frames = {n: image for n, image in zip(numbers, images, strict=True) if n is not None}
    return frames if len(frames) == len(images) else {}


def refuse_strays(images: Sequence[Image]) -> None:
    """Refuse a copy or a thumbnail among numbered frames, which would shift all later labels."""
    files = [Path(image.file) for image in images]
    patterns = [re.sub(r"\d+", "0", file.stem.lower()) for file in files]
    usual, count = Counter(patterns).most_common(1)[0]
    if "0" not in usual or 2 * count <= len(files):
        return
    stems = Counter(file.stem for file in files)
    for file, pattern in zip(files, patterns, strict=True):
        if pattern != usual or stems[file.stem] > 1:
            cause = "is there in two formats" if pattern == usual else "is not named like the rest"
            raise UserError(f"{file} {cause}, and would shift the frames after it; move it away")


def by_position(images: Sequence[Image], first: int = 0) -> Frames:
    refuse_strays(images)
    return dict(enumerate(images, first))


def are_positions(numbers: Iterable[int | None], folder: Path | None) -> bool:
    """Whether the frame numbers of one of mmvid's own exports are positions in ``folder``.

    An export calls the first frame ``frame_000000``, whatever its image file was called. So a file
    with the same name as an exported frame may be another frame. Only a folder that is too short to
    be the whole video is matched by name.
    """
    return folder is not None and max(n or 0 for n in numbers) < len(image_files(folder))


def frame_at(frames: Frames, number: float, origin: object, advice: str = "") -> Image:
    if number not in frames:
        raise UserError(
            f"{origin}: there is no frame {number:.15g}; "
            f"the {len(frames)} frames are numbered {min(frames)} to {max(frames)}{advice}"
        )
    return frames[int(number)]


def first_number(request: Request, numbers: Sequence[int], count: int, origin: object) -> int:
    """The number, 0 or 1, that files with these ``numbers`` give the first of ``count`` frames."""
    if (first := request.first_frame()) is not None:
        return first
    if min(numbers) > 0 and max(numbers) < count:
        raise UserError(
            f"{origin}: the files, {min(numbers)} to {max(numbers)}, do not show "
            "whether frames count from 0 or from 1; pass --first-frame 0 or --first-frame 1"
        )
    return min(min(numbers), 1)

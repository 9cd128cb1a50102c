"""Videos of moving shapes, in which a single frame is often not enough to name the shape.

A shape keeps its colour through its video, but only its outline tells its class. Bursts of speed
blur the outline, and bars in the foreground hide parts of it.
"""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from ..data.formats.source import Box, Image, Source, Video
from ..utils.progress import progress
from ..video.reading import write_jpeg

WIDTH, HEIGHT = 320, 256
EXPOSURE = 2.0  # the length of the blur, in distances moved per frame


def _polygon(corners: int, inner: float = 1.0) -> np.ndarray:
    angles = 2 * np.pi * np.arange(corners) / corners
    radii = np.where(np.arange(corners) % 2, inner, 1.0)
    return radii[:, None] * np.stack([np.cos(angles), np.sin(angles)], 1)


OUTLINES = dict(
    disc=0.9 * _polygon(32), square=_polygon(4), triangle=1.1 * _polygon(3), star=_polygon(10, 0.5)
)


def generate(
    frames_dir: Path, *, train: int, val: int, frames: int = 30, seed: int = 0, defocus: float = 0.0
) -> Source:
    """Write the frames of ``train`` + ``val`` videos, and return their labels.

    Args:
        defocus: also blur each shape in all directions, by a Gaussian whose deviation is this many
            times the distance that it moves in the frame.
    """
    names = [
        (split, i) for split, count in dict(train=train, val=val).items() for i in range(count)
    ]
    videos = []
    for split, i in progress(names, "Generating videos"):
        videos.append(video := Video(f"{split}_{i:03d}", [], split))
        rng = np.random.default_rng([seed, split == "val", i])
        for t, (image, boxes) in enumerate(render_video(rng, frames, defocus)):
            file = frames_dir / video.name / f"{t:06d}.jpg"
            video.images.append(Image(str(file), WIDTH, HEIGHT, boxes))
            write_jpeg(file, image)
    return Source(list(OUTLINES), videos, frames_dir=frames_dir)


def render_video(
    rng: np.random.Generator, frames: int, defocus: float = 0.0
) -> Iterator[tuple[np.ndarray, list[Box]]]:
    blotches = rng.uniform(30, 110, (6, 8, 3)).astype(np.float32)
    background = cv2.resize(blotches, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    grain = rng.normal(0, 4, (HEIGHT + 16, WIDTH, 3)).astype(np.float32)
    bars = [(rng.integers(WIDTH), rng.integers(12, 26), rng.uniform(40, 130, 3)) for _ in range(3)]
    count, first_hue = rng.integers(2, 4), rng.uniform(0, 360)
    shapes = [_Shape(rng, (first_hue + 360 * i / count) % 360) for i in range(count)]
    for t in range(frames):
        image = background.copy()
        boxes = [Box(s.name, s.step(image, t, defocus), track) for track, s in enumerate(shapes)]
        for left, width, shade in bars:
            image[:, left : left + width] = shade
        image = image + grain[rng.integers(16) :][:HEIGHT]
        yield image.clip(0, 255).astype(np.uint8), boxes


class _Shape:
    def __init__(self, rng: np.random.Generator, hue: float) -> None:
        self.name = str(rng.choice(list(OUTLINES)))
        self.radius = rng.uniform(22, 38)
        hsv = np.array([[[hue, rng.uniform(0.5, 0.9), 255]]], np.float32)
        self.color = cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)[0, 0]
        self.limits = np.array([[0, 0], [WIDTH, HEIGHT]]) + [[1.1], [-1.1]] * np.array(self.radius)
        self.centre = rng.uniform(*self.limits)
        heading, self.angle, self.phase = rng.uniform(0, 2 * np.pi, 3)
        self.direction = np.array([np.cos(heading), np.sin(heading)])
        self.top_speed = rng.choice([0.3, 2.0, 24.0], p=[0.2, 0.2, 0.6])  # pixels per frame

    def step(self, image: np.ndarray, t: int, defocus: float) -> tuple[float, float, float, float]:
        """Move, paint the blurred shape, and return the x, y, w, h of the sharp one."""
        speed = self.top_speed * np.sin(self.phase + t / 5) ** 2
        ahead = self.centre + speed * self.direction
        self.direction[(ahead < self.limits[0]) | (ahead > self.limits[1])] *= -1
        self.centre = self.centre + speed * self.direction
        self.angle += speed / 200
        cos, sin = np.cos(self.angle), np.sin(self.angle)
        outline = self.centre + self.radius * OUTLINES[self.name] @ [[cos, sin], [-sin, cos]]

        shifts = np.linspace(-0.5, 0.5, int(speed) + 2)[:, None] * speed * EXPOSURE * self.direction
        poses = outline + shifts[:, None]
        sigma = defocus * speed
        left, top = corner = (poses.min((0, 1)) - 3 * sigma).clip(0).astype(int)
        right, bottom = (poses.max((0, 1)) + 3 * sigma).astype(int) + 2
        area = image[top:bottom, left:right]
        cover = np.zeros(area.shape[:2], np.float32)
        for pose in ((poses - corner) * 16).astype(np.int32):
            cover += cv2.fillPoly(np.zeros(cover.shape, np.uint8), [pose], (255,), cv2.LINE_AA, 4)
        if sigma:
            cover[:] = cv2.GaussianBlur(cover, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT)
        area += (self.color - area) * (cover / (255 * len(poses)))[..., None]
        x, y, width, height = np.hstack([outline.min(0), np.ptp(outline, axis=0)]).round(2).tolist()
        return x, y, width, height

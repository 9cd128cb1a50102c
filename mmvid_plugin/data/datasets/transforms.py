"""Augmentation for clips. Images are (H, W, 3) uint8 BGR and are never changed in place."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import cv2
import mmcv
import numpy as np
from mmdet.evaluation import bbox_overlaps
from mmdet.registry import TRANSFORMS
from numpy import random

from .frame_samplers import Clip
from .loading import fit_boxes_to_image, keep_objects


def _size(frame: dict) -> np.ndarray:
    """Width and height."""
    return np.array(frame["img"].shape[1::-1])


class RandomClipTransform(ABC):
    """A random change to a clip's frames. Subclasses say how it is drawn and applied.

    Args:
        prob: the chance that the transform is applied.
        shared: draw once for the whole clip. If False, each frame gets its own draw.
    """

    def __init__(self, *, prob: float = 0.5, shared: bool = True) -> None:
        self.prob = prob
        self.shared = shared

    def __call__(self, clip: Clip) -> Clip:
        for frames in [clip] if self.shared else [[frame] for frame in clip]:
            if random.rand() < self.prob and (choice := self.draw(frames)) is not None:
                for frame in frames:
                    self.apply(frame, choice)
        return clip

    @abstractmethod
    def draw(self, frames: Clip) -> Any:
        """The random choice for these frames, or None to leave them as they are."""

    @abstractmethod
    def apply(self, frame: dict, choice: Any) -> None: ...


@TRANSFORMS.register_module()
class ClipFlip(RandomClipTransform):
    """Mirror left and right."""

    def draw(self, frames: Clip) -> bool:
        return True

    def apply(self, frame: dict, choice: bool) -> None:
        frame["img"] = cv2.flip(frame["img"], 1)
        boxes = frame["gt"]["bboxes"]
        boxes[:, [0, 2]] = frame["img"].shape[1] - boxes[:, [2, 0]]


@TRANSFORMS.register_module()
class ClipExpand(RandomClipTransform):
    """SSD's zoom out: put the frame on a BGR ``fill``, up to ``max_ratio`` times its size."""

    def __init__(
        self, *, max_ratio: float = 4.0, fill: Sequence[int] = (104, 116, 124), **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.max_ratio = max_ratio
        self.fill = tuple(fill)

    def draw(self, frames: Clip) -> tuple[float, np.ndarray]:
        return random.uniform(1, self.max_ratio), random.rand(2)

    def apply(self, frame: dict, choice: tuple[float, np.ndarray]) -> None:
        ratio, offset = choice
        margins = (_size(frame) * (ratio - 1)).astype(int)
        left, top = before = (margins * offset).astype(int)
        right, bottom = margins - before
        frame["img"] = cv2.copyMakeBorder(
            frame["img"], top, bottom, left, right, cv2.BORDER_CONSTANT, value=self.fill
        )
        frame["gt"]["bboxes"] += np.tile(before, 2)


@TRANSFORMS.register_module()
class ClipIoUCrop(RandomClipTransform):
    """SSD's patch sampling.

    One of ``min_ious`` is drawn, then patches until one has that IoU with some object and holds an
    object's centre in every frame that has objects. After ``trials`` patches the frames are left
    whole. Objects whose centre is outside the patch are dropped.

    Args:
        min_ious: 0 accepts any patch.
        min_side: the smallest fraction of the width and the height that a patch keeps. Its aspect
            ratio stays within a factor of 2 of the frame's.
        prob: by default, the whole frame is as likely as each of the six ``min_ious``.
    """

    def __init__(
        self,
        *,
        min_ious: Sequence[float] = (0, 0.1, 0.3, 0.5, 0.7, 0.9),
        min_side: float = 0.3,
        trials: int = 50,
        prob: float = 6 / 7,
        shared: bool = True,
    ) -> None:
        super().__init__(prob=prob, shared=shared)
        self.min_ious = min_ious
        self.min_side = min_side
        self.trials = trials

    def draw(self, frames: Clip) -> np.ndarray | None:
        """A patch as x1, y1, x2, y2 in fractions of the frame's size."""
        min_iou = random.choice(self.min_ious)
        sides = random.uniform(self.min_side, 1, (self.trials, 2))
        corners = random.rand(self.trials, 2) * (1 - sides)
        patches = np.hstack([corners, corners + sides])
        good = sides.max(1) <= 2 * sides.min(1)
        for frame in frames:
            boxes = frame["gt"]["bboxes"][~frame["gt"]["ignored"]]
            if len(boxes):
                pixels = self._in_pixels(patches, frame)
                good &= self._holds_centres(pixels, boxes).any(1)
                good &= bbox_overlaps(pixels, boxes).max(1) >= min_iou
        return patches[good.argmax()] if good.any() else None

    def apply(self, frame: dict, choice: np.ndarray) -> None:
        x1, y1, x2, y2 = patch = self._in_pixels(choice, frame)
        inside = self._holds_centres(patch[None], frame["gt"]["bboxes"])[0]
        keep_objects(frame, inside | frame["gt"]["ignored"])
        frame["img"] = frame["img"][y1:y2, x1:x2]
        frame["gt"]["bboxes"] -= np.array([x1, y1, x1, y1])
        fit_boxes_to_image(frame)

    @staticmethod
    def _in_pixels(patches: np.ndarray, frame: dict) -> np.ndarray:
        scaled = patches * np.tile(_size(frame), 2)
        return np.hstack([np.floor(scaled[..., :2]), np.ceil(scaled[..., 2:])]).astype(int)

    @staticmethod
    def _holds_centres(patches: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """(P, 4) and (N, 4) -> (P, N)."""
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        return ((patches[:, None, :2] < centres) & (centres < patches[:, None, 2:])).all(2)


@TRANSFORMS.register_module()
class ClipColorJitter(RandomClipTransform):
    """SSD's photometric distortion. Each of the four changes is made half of the time.

    Args:
        brightness: the largest shift, in levels out of 255.
        contrast: the largest change of the factor, which is 1 for none. ``saturation`` likewise.
        hue: the largest turn, in degrees.
    """

    def __init__(
        self,
        *,
        brightness: float = 32,
        contrast: float = 0.5,
        saturation: float = 0.5,
        hue: float = 18,
        prob: float = 1.0,
        shared: bool = True,
    ) -> None:
        super().__init__(prob=prob, shared=shared)
        self.limits = np.array([brightness, contrast, saturation, hue])

    def draw(self, frames: Clip) -> np.ndarray:
        return random.uniform(-self.limits, self.limits) * (random.rand(4) < 0.5)

    def apply(self, frame: dict, choice: np.ndarray) -> None:
        brightness, contrast, saturation, hue = choice
        levels = np.arange(256)
        image = cv2.LUT(frame["img"], self._table((levels + brightness) * (1 + contrast)))
        if saturation or hue:
            hues = np.round(levels + hue / 2) % 180  # OpenCV counts hue in steps of 2 degrees
            table = self._table(np.stack([hues, levels * (1 + saturation), levels], 1)[None])
            image = cv2.LUT(cv2.cvtColor(image, cv2.COLOR_BGR2HSV), table)
            image = cv2.cvtColor(image, cv2.COLOR_HSV2BGR)
        frame["img"] = image

    @staticmethod
    def _table(values: np.ndarray) -> np.ndarray:
        return values.round().clip(0, 255).astype(np.uint8)


@TRANSFORMS.register_module()
class ClipResize:
    """Resize as mmdet's ``Resize`` does.

    Args:
        scale: width and height; with ``keep_ratio``, the limits of the long and the short side.
    """

    def __init__(self, *, scale: Sequence[int], keep_ratio: bool = False) -> None:
        self.scale = tuple(scale)
        self.keep_ratio = keep_ratio

    def __call__(self, clip: Clip) -> Clip:
        resize = mmcv.imrescale if self.keep_ratio else mmcv.imresize
        for frame in clip:
            before = _size(frame)
            frame["img"] = resize(frame["img"], self.scale)
            factors = _size(frame) / before
            frame["gt"]["bboxes"] *= np.tile(factors, 2)
            frame["scale_factor"] = tuple((factors * frame["scale_factor"]).tolist())
        return clip

"""Any Python function from an image to boxes, in the place of a model."""

from collections.abc import Callable, Sequence
from typing import Any
from uuid import uuid4

import numpy as np

from ..utils.errors import UserError
from .journal import RawDetections

# Takes an (H, W, 3) uint8 BGR image. Returns (boxes, scores, labels), or supervision.Detections.
DetectFunction = Callable[[np.ndarray], Any]


class FunctionModel:
    """It is its own predictor. A frame's input is its image, and its state is its detections."""

    policy = None
    uses_references = False

    def __init__(self, function: DetectFunction, classes: Sequence[str]) -> None:
        self._function, self.classes = function, tuple(classes)

    @property
    def predictor(self) -> "FunctionModel":
        return self

    def identity(self) -> str:
        """Always new, since nothing tells whether an earlier run had the same function."""
        return uuid4().hex

    def prepare(self, image: np.ndarray) -> np.ndarray:
        return image

    def encode(self, frames: Sequence[np.ndarray], positions: Sequence[int]) -> list[RawDetections]:
        return [self._checked(self._function(f), p) for f, p in zip(frames, positions, strict=True)]

    def detect(self, key: RawDetections, references: Sequence[Any]) -> RawDetections:
        return key

    def _checked(self, found: Any, position: int) -> RawDetections:
        if hasattr(found, "xyxy"):
            found = found.xyxy, found.confidence, found.class_id
        try:
            boxes, scores, labels = (np.array(_on_cpu(part), np.float32) for part in found)
            boxes = boxes if boxes.size else boxes.reshape(0, 4)
            if not (boxes.shape == (len(scores), 4) and labels.shape == scores.shape[:1]):
                raise ValueError(f"got the shapes {boxes.shape}, {scores.shape} and {labels.shape}")
            if not (np.isfinite(boxes).all() and ((scores >= 0) & (scores <= 1)).all()):
                raise ValueError("boxes must be finite, and scores between 0 and 1")
            if not np.isin(labels, np.arange(len(self.classes))).all():
                raise ValueError(f"labels must be indices into the {len(self.classes)} names")
        except (TypeError, ValueError) as error:
            raise UserError(
                f"on frame {position}, the function did not return (N, 4) boxes, (N,) scores and "
                f"(N,) labels: {error}"
            ) from None
        order = np.argsort(-scores, kind="stable")
        return RawDetections(labels[order].astype(np.int64), scores[order], boxes[order])


def _on_cpu(values: Any) -> Any:
    return values.detach().float().cpu().numpy() if hasattr(values, "detach") else values

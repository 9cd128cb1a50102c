"""Comparing an exported model with the torch model that it was made from."""

from itertools import product

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from ..engine.config_data import nested_dicts
from ..utils.errors import UserError
from ..video.inferencer import VideoInferencer
from ..video.journal import RawDetections

SCORE_TOLERANCE = 0.001
BOX_TOLERANCE = 0.001  # as a share of the frame's longer side
# Height and width of the frames. None has the size or the aspect of the one that is traced.
TRACED_SIZE, CHECKED_SIZES = (361, 487), ((720, 1280), (701, 397), (97, 131))
_REFERENCE_COUNTS = (0, 1, 3)
_ATTEMPTS = 3


def random_frame(size: tuple[int, int], random: np.random.Generator) -> np.ndarray:
    """Coloured ellipses on a noisy background. Flat areas would give tied scores."""
    height, width = size
    image = cv2.resize(random.uniform(40, 215, (6, 8, 3)), (width, height))
    for _ in range(8):
        centre = random.integers(0, (width, height)).tolist()
        radii = random.integers(min(size) // 20, min(size) // 5, 2).tolist()
        cv2.ellipse(image, centre, radii, 0, 0, 360, random.uniform(20, 235, 3).tolist(), -1)
    return (image + random.uniform(-20, 20, image.shape)).astype(np.uint8)


def check_against_torch(original: VideoInferencer, exported: VideoInferencer) -> float:
    """The largest difference in a score. Raises ``UserError`` if the detections differ.

    Each size of frame is tried with each number of references. Both models lose their score
    thresholds, so that there are detections to compare on any picture.

    Rounding can tip a near tie, as in NMS, and change a detection. That happens on few frames,
    while a fault in a graph shows on all. So a case that differs gets new frames before it fails.
    """
    for inferencer in (original, exported):
        for module in inferencer.predictor.detector.modules():
            for settings in nested_dicts(getattr(module, "test_cfg", None)):
                if "score_thr" in settings:
                    settings["score_thr"] = 0.0
    counts = _REFERENCE_COUNTS if original.predictor.detector.uses_references else (0,)
    cases = list(product(range(len(CHECKED_SIZES)), counts))
    random, largest = np.random.default_rng(0), 0.0
    for _ in range(_ATTEMPTS):
        frames = [random_frame(size, random) for size in CHECKED_SIZES]
        expected, found = (_detections(model, frames, cases) for model in (original, exported))
        differences = {
            case: score_difference(a, b, BOX_TOLERANCE * max(CHECKED_SIZES[case[0]]))
            for case, a, b in zip(cases, expected, found, strict=True)
        }
        largest = max([largest, *(d for d in differences.values() if d <= SCORE_TOLERANCE)])
        if not (cases := [case for case in cases if not differences[case] <= SCORE_TOLERANCE]):
            return largest
    (height, width), count = CHECKED_SIZES[cases[0][0]], cases[0][1]
    difference = differences[cases[0]]
    fault = f"scores that are {difference:.2g} off" if np.isfinite(difference) else "other boxes"
    raise UserError(f"on a {width}x{height} frame with {count} references, ONNX gives {fault}")


def _detections(
    inferencer: VideoInferencer, frames: list[np.ndarray], cases: list[tuple[int, int]]
) -> list[RawDetections]:
    """The detections of each case, which is a key frame's index and its number of references."""
    predictor = inferencer.predictor
    states = [predictor.encode([inferencer.prepare(f)], [i])[0] for i, f in enumerate(frames)]
    references = [predictor.as_reference(s) for s in states[: max(count for _, count in cases)]]
    return [predictor.detect(states[key], references[:count]) for key, count in cases]


def score_difference(a: RawDetections, b: RawDetections, pixels: float) -> float:
    """The largest difference between the scores of the same detection, in whatever order.

    It is infinite unless each detection has one of its class within ``pixels`` on the other side.
    """
    if not 0 < len(a.scores) == len(b.scores):
        return np.inf
    same = (np.abs(a.boxes[:, None] - b.boxes).max(2) <= pixels) & (a.labels[:, None] == b.labels)
    gaps = np.nan_to_num(np.abs(a.scores[:, None] - b.scores), nan=1)
    pairs = linear_sum_assignment(np.where(same, gaps, len(gaps) + 1))
    return float(gaps[pairs].max()) if same[pairs].all() else np.inf

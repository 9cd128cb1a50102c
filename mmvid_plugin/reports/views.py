"""Pictures of what ``probes`` finds, for ``mmvid views``."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch

from ..models.still_detector import as_video_detector
from ..utils.errors import UserError
from ..video.drawing import color, draw_boxes
from ..video.inferencer import VideoInferencer
from ..video.reading import FrameSource
from . import probes
from .pictures import in_rows, sheet, tile

MAX_OBJECTS = 3
SHOWN_REFERENCES = 4


def draw_views(
    inferencer: VideoInferencer, frames: FrameSource, position: int | None = None
) -> dict[str, np.ndarray]:
    """The pictures "attention", "responses" and "regions", as far as the model has them.

    They show the frame at ``position``, by default the middle one.
    """
    model, count = inferencer.model, frames.count()
    position = (count - 1) // 2 if position is None else position
    if not 0 <= position < count:
        raise UserError(f"there is no frame {position}: the video has frames 0 to {count - 1}")
    clip = clip_at(inferencer, frames, position, count)
    pictures: dict[str, Sequence[Sequence[np.ndarray]]] = {}
    views = as_video_detector(model).views
    if "attention" in views and inferencer.policy is not None:
        found = probes.attention(model, clip, MAX_OBJECTS)
        pictures["attention"] = _attention_tiles(found, frames, position, inferencer.classes)
    if "responses" in views:
        if position == count - 1:
            raise UserError(f"a response map needs the next frame, and {position} is the last")
        next_clip = clip_at(inferencer, frames, position + 1, count)
        objects, maps = probes.responses(model, clip, next_clip, MAX_OBJECTS)
        image, next_image = frames.pick({position, position + 1})
        pictures["responses"] = [
            [
                _object_tile(image, position, objects, i, inferencer.classes),
                _response_tile(_captioned(next_image, f"frame {position + 1}"), response, clip),
            ]
            for i, response in enumerate(maps[: _count_likely(objects)])
        ]
    if masks := probes.regions(model, clip):
        image = next(frames.pick({position}))
        pictures["regions"] = in_rows([_region_tile(image, *mask, clip) for mask in masks.items()])
    if not pictures:
        raise UserError(
            "nothing to show: views are for Siamese SSD, for SELSA and S-SELSA without --still, "
            "and for models with DRConv"
        )
    if not all(pictures.values()):
        raise UserError(f"the model finds nothing on frame {position}: choose another --frame")
    return {name: sheet(rows) for name, rows in pictures.items()}


def clip_at(inferencer: VideoInferencer, frames: FrameSource, position: int, count: int) -> dict:
    """The model's input for one of ``count`` frames, with all its references."""
    policy = inferencer.policy
    references = [] if policy is None else policy.references(range(count), position)
    wanted = {position, *references}
    inputs = dict(zip(sorted(wanted), map(inferencer.prepare, frames.pick(wanted)), strict=True))
    return probes.make_clip(inferencer.model, inputs, position, references)


def _count_likely(objects: probes.Objects) -> int:
    """How many of the objects score at least half as much as the best."""
    return int((objects.scores >= objects.scores[:1] / 2).sum())


def _attention_tiles(
    found: probes.Attention, frames: FrameSource, position: int, classes: Sequence[str]
) -> list[list[np.ndarray]]:
    """A row for each object: itself, then the frames that it attends to most."""
    shares, positions = found.shares.cpu(), found.positions
    by_frame = torch.zeros(len(shares), int(positions.max()) + 1).index_add(1, positions, shares)
    shown = by_frame.topk(min(SHOWN_REFERENCES, len(positions.unique()))).indices.tolist()
    wanted = {position}.union(*shown)
    images = dict(zip(sorted(wanted), frames.pick(wanted), strict=True))
    rows = []
    for i, row in enumerate(shown[: _count_likely(found.objects)]):
        rows.append([_object_tile(images[position], position, found.objects, i, classes)])
        for p in row:
            box = found.boxes[(shares[i] * (positions == p)).argmax()]
            text = f"frame {p}: {by_frame[i, p]:.0%}"
            rows[-1].append(tile(images[p], box[None].cpu().numpy(), [text], np.array([i])))
    return rows


def _object_tile(
    image: np.ndarray, position: int, objects: probes.Objects, i: int, classes: Sequence[str]
) -> np.ndarray:
    text = f"frame {position}: {classes[int(objects.labels[i])]} {objects.scores[i]:.2f}"
    return tile(image, objects.boxes[i, None].cpu().numpy(), [text], np.array([i]))


def _captioned(image: np.ndarray, text: str) -> np.ndarray:
    return tile(image, np.zeros((1, 4)), [text], np.zeros(1, int))


def _over_frame(values: torch.Tensor, picture: np.ndarray, clip: dict) -> np.ndarray:
    """A map of the padded input, without the padding and at the picture's size."""
    height, width = clip["data_samples"][0].img_shape
    array = values.float().cpu().numpy()
    array = cv2.resize(array, clip["inputs"].shape[:1:-1], interpolation=cv2.INTER_NEAREST)
    return cv2.resize(array[:height, :width], picture.shape[1::-1], interpolation=cv2.INTER_NEAREST)


def _response_tile(picture: np.ndarray, response: torch.Tensor, clip: dict) -> np.ndarray:
    """Dark to bright is the map's lowest to its highest value. A box marks the peak."""
    values = _over_frame(response, picture, clip)
    levels = (255 * (values - values.min()) / max(np.ptp(values), 1e-6)).astype(np.uint8)
    heat = cv2.addWeighted(picture, 0.5, cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO), 0.5, 0)
    x, y, width, height = cv2.boundingRect((values == values.max()).astype(np.uint8))
    text = f"{values.max():.2f} (lowest {values.min():.2f})"
    return draw_boxes(heat, np.array([[x, y, x + width, y + height]]), [text], np.zeros(1, int))


def _region_tile(image: np.ndarray, name: str, mask: torch.Tensor, clip: dict) -> np.ndarray:
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)  # so that all colour is the regions'
    picture = _captioned(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), name)
    palette = np.array([color(i) for i in range(int(mask.max()) + 1)], np.uint8)
    shades = palette[_over_frame(mask, picture, clip).astype(int)]
    return _captioned(cv2.addWeighted(picture, 0.6, shades, 0.4, 0), name)

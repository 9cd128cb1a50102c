"""What the head knows about each candidate. Nothing here is learnt.

B counts frames, K a frame's candidates, P its pairs of candidates, C the wrapped detector's classes
and D the width of its features.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..candidates import Candidates

_COLOR_CELLS = 3  # on each side of a box
_POINTS_PER_CELL = 4  # likewise, of a cell
COLOR_CHANNELS = 3 * _COLOR_CELLS**2
GEOMETRY_CHANNELS = 8
SALIENCE_CHANNELS = 6
MAX_LOGIT = 8.0
_MIN_PAIR_STRENGTH = 0.01


class Frames(NamedTuple):
    """All that the head needs of the images. For one frame, the fields have no B axis."""

    boxes: Tensor  # (B, K, 4) x1, y1, x2, y2 in input pixels
    logits: Tensor  # (B, K, C)
    features: Tensor  # (B, K, D)
    valid: Tensor  # (B, K)
    colors: Tensor  # (B, K, COLOR_CHANNELS)
    size: Tensor  # (B, 2) the width and height of the input, without its padding


class Guesses(NamedTuple):
    """The K candidates of each frame, then the boxes around its P pairs: N = K + P in all."""

    boxes: Tensor  # (B, N, 4)
    valid: Tensor  # (B, N)
    logits: Tensor  # (B, N, C) the detector's own; the least for a pair, which it never saw
    confidence: Tensor  # (B, N, 1) the logit of being an object of any class
    features: Tensor  # (B, N, D) normalised
    scores: Tensor  # (B, N, 2 * C) its own class scores, then its partner's or its two parts'
    colors: Tensor  # (B, N, COLOR_CHANNELS)
    geometry: Tensor  # (B, N, GEOMETRY_CHANNELS)
    salience: Tensor  # (B, N, SALIENCE_CHANNELS) how sure and how large, whatever its class


def stack_frames(frames: Sequence[Frames]) -> Frames:
    return Frames(*map(torch.stack, zip(*frames, strict=True)))


def describe_frame(candidates: Candidates, image: Tensor, shape: tuple[int, int]) -> Frames:
    """From one frame's candidates, its (3, H, W) input and its height and width without padding."""
    size = candidates.boxes.new_tensor(shape[::-1])
    boxes = candidates.boxes.clamp(min=0).minimum(size.repeat(2))
    return Frames(boxes, *candidates[1:], box_colors(image.float(), boxes), size)


def box_colors(image: Tensor, boxes: Tensor) -> Tensor:
    """(3, H, W) and (K, 4) -> (K, COLOR_CHANNELS): the mean colour of each cell of each box.

    A detector learns to ignore colour, which is often what tells two objects of a class apart.
    """
    points = _COLOR_CELLS * _POINTS_PER_CELL
    steps = (torch.arange(points, device=boxes.device) + 0.5) / points
    corners = 2 * boxes.detach() / boxes.new_tensor([image.shape[2], image.shape[1]] * 2) - 1
    x, y = (corners[:, :2, None] + (corners[:, 2:] - corners[:, :2])[..., None] * steps).unbind(1)
    grid = torch.stack(torch.broadcast_tensors(x[:, None], y[..., None]), -1).flatten(0, 1)
    samples = F.grid_sample(image[None], grid[None], padding_mode="border", align_corners=False)
    cells = F.avg_pool2d(samples, _POINTS_PER_CELL)[0]
    return cells.reshape(3, -1, _COLOR_CELLS**2).transpose(0, 1).flatten(1)


def take(rows: Tensor, indices: Tensor) -> Tensor:
    """(B, K, X) and (B, N) -> (B, N, X)."""
    return rows.gather(1, indices[..., None].expand(-1, -1, rows.shape[2]))


def areas(boxes: Tensor) -> Tensor:
    sides = (boxes[..., 2:] - boxes[..., :2]).clamp(min=0)
    return sides[..., 0] * sides[..., 1]


def intersections(a: Tensor, b: Tensor) -> Tensor:
    """(B, N, 4) and (B, M, 4) -> the (B, N, M) areas that the boxes share."""
    a, b = a[:, :, None], b[:, None]
    return areas(torch.cat([a[..., :2].maximum(b[..., :2]), a[..., 2:].minimum(b[..., 2:])], -1))


def pair_strengths(boxes: Tensor, scores: Tensor) -> Tensor:
    """(B, K, K) from 0 to 1: how much two candidates look like two parts of one labelled object.

    They do if both are confident, are of different classes, overlap, and have similar sizes.
    """
    confidence, labels = scores.max(-1)
    area = areas(boxes).clamp(min=1)
    overlap = intersections(boxes, boxes) / (area[:, :, None] * area[:, None]).sqrt()
    touching = (4 * overlap).minimum(4 * (1 - overlap)).clamp(0, 1)
    differ = labels[:, :, None] != labels[:, None]
    return confidence[:, :, None] * confidence[:, None] * touching * differ


def enclosing_boxes(a: Tensor, b: Tensor) -> Tensor:
    return torch.cat([a[..., :2].minimum(b[..., :2]), a[..., 2:].maximum(b[..., 2:])], -1)


def geometry(boxes: Tensor, size: Tensor) -> Tensor:
    """(B, K, 4) and (B, 2) -> (B, K, GEOMETRY_CHANNELS): size, shape and place in the frame."""
    shares = boxes / size.repeat(1, 2)[:, None]
    sides = (shares[..., 2:] - shares[..., :2]).clamp(min=0.01)
    centre = shares[..., :2] + shares[..., 2:] - 1
    return torch.cat([4 * sides - 1, sides.log() + 1.5, centre, 4 * centre**2 - 1], -1)


def make_guesses(frames: Frames, pairs: int) -> Guesses:
    """Add a box around each of the ``pairs`` most prominent pairs, and describe every box.

    A label may cover two of the detector's objects, as "rider" covers a person and a bicycle. No
    small change to either box would fit it.
    """
    scores = frames.logits.sigmoid() * frames.valid[..., None]
    best = frames.logits.amax(-1, keepdim=True).clamp(-MAX_LOGIT, MAX_LOGIT)
    strengths = pair_strengths(frames.boxes, scores)
    bond, partner = strengths.max(-1, keepdim=True)

    count, sides = strengths.shape[1], areas(frames.boxes) ** 0.25
    prominence = (strengths.triu(1) * sides[:, :, None] * sides[:, None]).flatten(1)
    prominence, chosen = prominence.topk(min(pairs, count**2))
    first, second = chosen // count, chosen % count
    strength = (strengths.flatten(1).gather(1, chosen) * (prominence > 0))[..., None]

    def with_pairs(rows: Tensor, combine: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        return torch.cat([rows, combine(take(rows, first), take(rows, second))], 1)

    def for_pairs(rows: Tensor, value: float) -> Tensor:
        return F.pad(rows, (0, 0, 0, chosen.shape[1]), value=value)

    boxes, sure = with_pairs(frames.boxes, enclosing_boxes), with_pairs(best, torch.minimum)
    parts = strength * (take(scores, first) + take(scores, second))
    others = torch.cat([bond * take(scores, partner[..., 0]), parts], 1)
    # People often label only the main objects of a frame, so size counts relative to the largest.
    size = areas(boxes).clamp(min=1).sqrt()[..., None]
    largest = (size[:, :count] * scores.amax(-1, keepdim=True)).amax(1, keepdim=True)
    relative = (size / largest.clamp(min=1)).clamp(max=1)
    salience = [
        sure / 4,
        sure.sigmoid(),
        torch.cat([bond, strength], 1),
        torch.cat([0 * bond, 2 * strength], 1),
        2 * relative - 1,
        (relative * sure.sigmoid()) ** 2,
    ]
    features = F.layer_norm(frames.features, frames.features.shape[-1:])
    return Guesses(
        boxes=boxes,
        valid=torch.cat([frames.valid, strength[..., 0] > _MIN_PAIR_STRENGTH], 1),
        logits=for_pairs(frames.logits.clamp(min=-MAX_LOGIT), -MAX_LOGIT),
        confidence=torch.cat([best, torch.logit(strength, 1e-3).clamp(max=MAX_LOGIT / 2)], 1),
        features=with_pairs(features, _mean),
        scores=torch.cat([for_pairs(scores, 0), others], -1),
        colors=with_pairs(frames.colors, _mean),
        geometry=geometry(boxes, frames.size),
        salience=torch.cat(salience, -1),
    )


def _mean(a: Tensor, b: Tensor) -> Tensor:
    return (a + b) / 2

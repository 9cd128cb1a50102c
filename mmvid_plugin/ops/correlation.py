"""The correlation loss of Siamese SSD (Eq. 9-13).

B counts frame pairs, and K objects a frame after padding. A feature map is (B, C, H, W). A cell is
one position of it, numbered y * W + x.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .multibox import anchor_iou

_MIN_NORM = 1e-6


def match_tracks(
    tracks: Tensor, labels: Tensor, next_tracks: Tensor, next_labels: Tensor
) -> tuple[Tensor, Tensor]:
    """Find each object in the next frame, by track and label (the condition of Eq. 10).

    All are (B, K). A negative track is padding or unknown, and matches nothing.

    Returns:
        Whether the object was found, and its index in the next frame.
    """
    same = (tracks[:, :, None] == next_tracks[:, None]) & (tracks[:, :, None] >= 0)
    same &= labels[:, :, None] == next_labels[:, None]
    return same.any(2), same.int().argmax(2)


def best_cells(boxes: Tensor, anchors: Tensor, anchors_per_cell: int) -> tuple[Tensor, Tensor]:
    """The (B, K) IoU and cell of each of the (B, K, 4) boxes' best anchor on one level.

    A small box lies wholly inside the anchors of several cells, which then have the same IoU. To
    let the nearest win, a tiny multiple of the distance between centres is subtracted.
    """
    ious = anchor_iou(boxes, anchors).unflatten(-1, (-1, anchors_per_cell)).amax(-1)
    cell_anchors = anchors[::anchors_per_cell]
    offsets = (boxes[..., None, :2] + boxes[..., None, 2:]) / 2
    offsets = offsets - (cell_anchors[:, :2] + cell_anchors[:, 2:]) / 2
    iou, cell = (ious - 1e-6 * offsets.norm(dim=-1)).max(-1)
    return iou, cell


def assign_levels(
    boxes: Tensor, features: Sequence[Tensor], anchors: Sequence[Tensor]
) -> tuple[Tensor, tuple[Tensor, ...]]:
    """The (B, K) level of each (B, K, 4) box's best anchor, and its best cell on every level."""
    per_level = (
        best_cells(boxes, level_anchors, len(level_anchors) // maps.shape[-2:].numel())
        for maps, level_anchors in zip(features, anchors, strict=True)
    )
    ious, cells = zip(*per_level, strict=True)
    return torch.stack(ious).argmax(0), cells


def windows_at(features: Tensor, cells: Tensor, size: int) -> Tensor:
    """The (B, K, C, size, size) features around (B, K) cells, with zeros beyond the border."""
    batch, _, height, width = features.shape
    steps = torch.arange(size, device=cells.device) - size // 2
    y = (cells // width)[..., None, None] + steps[:, None]
    x = (cells % width)[..., None, None] + steps
    inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    frames = torch.arange(batch, device=cells.device)[:, None, None, None]
    rows = (frames * height + y.clamp(0, height - 1)) * width + x.clamp(0, width - 1)
    vectors = features.permute(0, 2, 3, 1).flatten(0, 2)
    windows = vectors.index_select(0, rows.flatten()).unflatten(0, rows.shape)
    return (windows * inside[..., None]).permute(0, 1, 4, 2, 3)


def cosine_distance(a: Tensor, b: Tensor) -> Tensor:
    """1 - cos(a, b) over the last axis.

    Eq. 10 as printed minimises the correlation, which would push matching features apart. This has
    the aim that the paper states, and is bounded.
    """
    a, b = (F.normalize(x, dim=-1, eps=_MIN_NORM) for x in (a, b))
    return 1 - (a * b).sum(-1)


def response_maps(templates: Tensor, features: Tensor) -> Tensor:
    """The cosine between each template and the window around every cell (Eq. 12).

    A raw correlation would peak at the largest activation, not at the best match.

    Args:
        templates: (B, K, C, S, S) with S odd.
        features: (B, C, H, W).

    Returns:
        (B, K, H, W), between -1 and 1.
    """
    batch, count, channels, size, _ = templates.shape
    height, width = features.shape[-2:]
    # One grouped convolution serves all frames. It is fastest with the channels last.
    stacked = features.permute(2, 3, 0, 1).reshape(1, height, width, batch * channels)
    stacked, weight = stacked.contiguous().permute(0, 3, 1, 2), templates.flatten(0, 1).contiguous()
    products = F.conv2d(stacked, weight, padding=size // 2, groups=batch)
    products = products.reshape(batch, count, height, width)
    template_energy = templates.square().sum((2, 3, 4))[..., None, None]
    energy = features.square().sum(1, keepdim=True)
    energy = F.avg_pool2d(F.pad(energy, [size // 2] * 4), size, stride=1) * size**2
    return products * _inverse_norm(template_energy) * _inverse_norm(energy)


def _inverse_norm(energy: Tensor) -> Tensor:
    return energy.clamp(min=_MIN_NORM**2).rsqrt()


def coordinate_errors(
    responses: Tensor, targets: Tensor, temperature: float
) -> tuple[Tensor, Tensor]:
    """How far each response's peak lies from its target cell x*, in map sides (Eq. 11).

    The paper's argmax has no gradient. The loss is instead the expected distance
    sum_x softmax(response / temperature)(x) |x - x*|, which tends to the paper's as the temperature
    falls. Unlike the distance of a soft argmax, it does not let two wrong peaks cancel.

    Args:
        responses: (B, K, H, W).
        targets: (B, K) cells.

    Returns:
        The (B, K) expected distances, and the (B, K) distances of the argmax.
    """
    height, width = responses.shape[-2:]
    cells = torch.arange(height * width, device=targets.device)
    dy = cells // width - targets[..., None] // width
    dx = cells % width - targets[..., None] % width
    distances = torch.hypot(dy.to(responses.dtype), dx.to(responses.dtype)) / max(height, width)
    responses = responses.flatten(2)
    expected = ((responses / temperature).softmax(-1) * distances).sum(-1)
    return expected, distances.gather(2, responses.argmax(2, keepdim=True))[..., 0]

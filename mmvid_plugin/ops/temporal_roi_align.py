"""Temporal RoI Align (Gong et al., 2021): RoI features that draw on other frames' feature maps.

N counts the key frame's RoIs, each of h by w bins with C channels. T counts frames.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from .products import matmul


def top_cells(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The ``count`` highest of each of the (P, H, W) maps, and their flat indices. Both (P, count).

    They lie in the ``count`` columns with the highest maxima. Searching only those is several times
    faster than ``topk`` on the whole map.
    """
    _, height, width = scores.shape
    columns = scores.detach().amax(1).topk(min(count, width)).indices
    rows = torch.arange(height, device=scores.device)
    cells = (rows[:, None] * width + columns[:, None]).flatten(1)
    best, chosen = scores.flatten(1).gather(1, cells).topk(min(count, height * width))
    return best, cells.gather(1, chosen)


def most_similar_features(
    unit_rois: Tensor, features: Tensor, unit_features: Tensor, points: int
) -> Tensor:
    """Most Similar RoI Align: for each bin, the matching features of one reference frame.

    That is the sum of the ``points`` cells with the highest cosine similarity to the bin, weighted
    by the softmax of those similarities.

    Args:
        unit_rois: (N, h, w, C), with each bin scaled to length 1.
        features: the reference's (H, W, C) map.
        unit_features: the same, with each cell scaled to length 1.

    Returns:
        (N, h, w, C).
    """
    similarity = matmul(unit_rois.flatten(0, 2), unit_features.flatten(0, 1).T)
    best, cells = top_cells(similarity.unflatten(1, features.shape[:2]), points)
    weights = best.to(features.dtype).softmax(1).to(features.dtype)
    mixed = F.embedding_bag(cells, features.flatten(0, 1), mode="sum", per_sample_weights=weights)
    return mixed.view(unit_rois.shape)


def temporal_attention(rois: Tensor, embedded: Tensor, heads: int) -> Tensor:
    """For each bin and head, sum_t softmax_t(e_0 . e_t / sqrt(d)) x_t, where d = C / heads.

    Args:
        rois: x, (T, N, h, w, C). The key frame's own come first.
        embedded: e, of the same shape.

    Returns:
        (N, h, w, C).
    """
    x, e = rois.unflatten(-1, (heads, -1)), embedded.to(rois.dtype).unflatten(-1, (heads, -1))
    logits = (e * e[0]).sum(-1, keepdim=True) * e.shape[-1] ** -0.5
    return (logits.softmax(0) * x).sum(0).flatten(-2)

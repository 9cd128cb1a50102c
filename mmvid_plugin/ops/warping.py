"""Moving feature maps along optical flow, as DFF and FGFA (Zhu et al., 2017) do."""

import torch
import torch.nn.functional as F
from torch import Tensor


def warp(features: Tensor, flow: Tensor) -> Tensor:
    """Bilinear warping: output(p) = features(p + flow(p)), with the border repeated outwards.

    The published weights were trained with each sampling position multiplied by (size - 1) / size.
    That is done here too, so a flow of zero is not quite the identity.

    Args:
        features: (B, C, H, W).
        flow: (B, 2, any, any) x and y offsets, in cells of the flow's own map.

    Returns:
        (B, C, H, W) float32.
    """
    height, width = features.shape[2:]
    flow = flow.float()
    # Offsets and positions are fractions of the map's size, so the two resolutions may differ.
    offsets = F.interpolate(flow, (height, width), mode="bilinear", align_corners=False)
    x = offsets[:, 0] / flow.shape[3] + torch.arange(width, device=flow.device) / width
    y = offsets[:, 1] / flow.shape[2] + torch.arange(height, device=flow.device)[:, None] / height
    grid = torch.stack([x, y], -1) * 2 - 1
    return F.grid_sample(features.float(), grid, padding_mode="border", align_corners=True)


def cosine_weighted_mean(
    features: Tensor, embedded: Tensor, query: Tensor, counts: Tensor
) -> Tensor:
    """FGFA's aggregation: at each cell, sum_t w_t f_t, with w_t proportional to n_t exp(cos_t).

    cos_t is the cosine similarity of frame t's embedding to the key frame's.

    Args:
        features: f, (T, C, H, W), already warped onto the key frame.
        embedded: their (T, D, H, W) embeddings.
        query: the key frame's (1, D, H, W) embedding.
        counts: n, (T,) how many times each frame is among the references.

    Returns:
        (1, C, H, W).
    """
    # Frame by frame, since products of the whole stack would not fit in a CPU's cache.
    query = F.normalize(query.float())[0]
    cosine = torch.stack([(F.normalize(e.float(), dim=0) * query).sum(0) for e in embedded])
    weights = (cosine + counts.log().view(-1, 1, 1)).softmax(0)
    mean = torch.zeros_like(features[:1])
    for weight, frame in zip(weights, features, strict=True):
        mean.addcmul_(frame, weight)
    return mean

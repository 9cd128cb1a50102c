"""Dynamic region-aware convolution (Chen et al., 2021; S-SELSA, Eq. 1 and 2).

B counts images and M regions. The input has C channels and the output O, in G groups, and the
kernel has K = kh * kw taps. Filters are (M, B, K * C / G, O): one matrix for each region of each
image, whose rows run over the taps and then the channels.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable


class Geometry(NamedTuple):
    kernel_size: tuple[int, int]
    stride: tuple[int, int]
    padding: tuple[int, int]
    dilation: tuple[int, int]
    groups: int


def generate_filters(
    pooled: Tensor, hidden_weight: Tensor, hidden_bias: Tensor, output_weight: Tensor
) -> Tensor:
    """The published generator: a 1x1 convolution, a sigmoid, and a 1x1 convolution in M groups.

    Args:
        pooled: (B, C, kh, kw), the input averaged down to the kernel's size.
        hidden_weight: (M * M, C), and ``hidden_bias`` (M * M,).
        output_weight: (M, M, C / G, O), by region and then hidden unit.

    Returns:
        (M, B, K * C / G, O).
    """
    regions, _, _, out_channels = output_weight.shape
    hidden = F.linear(pooled.flatten(2).transpose(1, 2), hidden_weight, hidden_bias).sigmoid()
    hidden = hidden.reshape(-1, regions, regions).transpose(0, 1)
    return (hidden @ output_weight.flatten(2)).reshape(regions, len(pooled), -1, out_channels)


def region_conv2d(x: Tensor, filters: Tensor, guide: Tensor, geometry: Geometry) -> Tensor:
    """Y(u, v) = (W_t * X)(u, v) with t = argmax guide(u, v). Only that filter is computed.

    The input and the filters get their gradient through this hard choice. The guide gets that of
    softmax(guide) as a stand-in: p_t (g_t - sum_s p_s g_s), with g_t = <dL/dY, W_t * X>.

    Args:
        x: (B, C, H, W).
        guide: (B, M, H', W'), at the output's size.

    Returns:
        (B, O, H', W').
    """
    return _RegionConv.apply(x, filters, guide, geometry)


def _pixel_rows(x: Tensor, geometry: Geometry) -> Tensor:
    """The padded input as (B, H, W, C)."""
    pad_y, pad_x = geometry.padding
    return F.pad(x.permute(0, 2, 3, 1), (0, 0, pad_x, pad_x, pad_y, pad_y)).contiguous()


def _region_patches(
    padded: Tensor, guide: Tensor, geometry: Geometry
) -> Iterator[tuple[int, Tensor, Tensor, Tensor]]:
    """For each region of each image, its P pixels and what the kernel sees at them.

    Yields:
        The filter's number (region * B + image), the (P,) output pixels, the (P * K,) padded input
        pixels under them, and those pixels' values as (G, P, K * C / G).
    """
    batch, regions, out_height, out_width = guide.shape
    _, height, width, channels = padded.shape

    def steps(count: int, size: int) -> Tensor:
        return torch.arange(count, device=guide.device) * size

    (kh, kw), (sy, sx), _, (dy, dx), groups = geometry
    corners = steps(out_height, sy * width)[:, None] + steps(out_width, sx)
    corners = (steps(batch, height * width)[:, None, None] + corners).flatten()
    taps = (steps(kh, dy * width)[:, None] + steps(kw, dx)).flatten()
    choices = (guide.max(1).indices * batch + steps(batch, 1)[:, None, None]).flatten()
    counts = torch.bincount(choices, minlength=regions * batch).tolist()
    for number, pixels in enumerate(choices.argsort(stable=True).split(counts)):
        if len(pixels):
            sources = (corners[pixels, None] + taps).flatten()
            patches = padded.view(-1, channels).index_select(0, sources)
            patches = patches.view(len(pixels), kh * kw, groups, -1).permute(2, 0, 1, 3)
            yield number, pixels, sources, patches.flatten(2)


def _by_group(matrix: Tensor, groups: int) -> Tensor:
    """(..., R, O) -> (..., G, R, O / G), as a view."""
    return matrix.unflatten(-1, (groups, -1)).transpose(-2, -3)


class _RegionConv(torch.autograd.Function):
    """Patches are K times the input's size, so the backward pass gathers them again."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, filters: Tensor, guide: Tensor, geometry: Geometry) -> Tensor:
        ctx.save_for_backward(x, filters, guide)
        ctx.geometry = geometry
        matrices = _by_group(filters.flatten(0, 1), geometry.groups)
        size = (len(x), filters.shape[-1], *guide.shape[2:])
        output = torch.empty(
            size, dtype=x.dtype, device=x.device, memory_format=torch.channels_last
        )
        rows = output.permute(0, 2, 3, 1).view(-1, size[1])
        for number, pixels, _, patches in _region_patches(
            _pixel_rows(x, geometry), guide, geometry
        ):
            rows.index_copy_(0, pixels, (patches @ matrices[number]).transpose(0, 1).flatten(1))
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor | None, None]:
        x, filters, guide = ctx.saved_tensors
        geometry: Geometry = ctx.geometry
        groups, channels = geometry.groups, x.shape[1]
        padded = _pixel_rows(x, geometry)
        grad_padded, grad_filters = torch.zeros_like(padded), filters.new_zeros(filters.shape)
        matrices, grad_matrices = (
            _by_group(f.flatten(0, 1), groups) for f in (filters, grad_filters)
        )
        grad_rows = grad.permute(0, 2, 3, 1).reshape(-1, grad.shape[1])
        for number, pixels, sources, patches in _region_patches(padded, guide, geometry):
            grad_pixels = _by_group(grad_rows.index_select(0, pixels), groups)
            grad_matrices[number] = patches.transpose(1, 2) @ grad_pixels
            grad_patches = grad_pixels @ matrices[number].transpose(1, 2)
            grad_patches = grad_patches.reshape(groups, len(sources), -1).transpose(0, 1)
            grad_padded.view(-1, channels).index_add_(0, sources, grad_patches.flatten(1))

        (top, left), (height, width) = geometry.padding, x.shape[2:]
        grad_x = grad_padded[:, top : top + height, left : left + width].permute(0, 3, 1, 2)
        grad_guide = None
        if ctx.needs_input_grad[2]:
            grad_guide = _guide_gradient(x, filters, guide, grad, geometry)
        return grad_x, grad_filters, grad_guide, None


def _guide_gradient(
    x: Tensor, filters: Tensor, guide: Tensor, grad: Tensor, geometry: Geometry
) -> Tensor:
    """Needs every region's output at every pixel, but holds only one at a time."""
    precise = torch.promote_types(guide.dtype, torch.float32)
    gains = torch.empty_like(guide, dtype=precise)
    kernels = filters.unflatten(2, (*geometry.kernel_size, -1)).permute(0, 1, 5, 4, 2, 3)
    for region, per_image in enumerate(kernels):
        for image, kernel in enumerate(per_image):
            output = F.conv2d(x[image, None], kernel, None, *geometry[1:])[0]
            gains[image, region] = (output.to(precise) * grad[image]).sum(0)
    shares = guide.softmax(1, dtype=precise)
    return (shares * (gains - (shares * gains).sum(1, keepdim=True))).to(guide.dtype)

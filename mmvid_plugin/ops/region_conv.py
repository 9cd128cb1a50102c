"""Dynamic region-aware convolution (Chen et al., 2021; S-SELSA, Eq. 1 and 2).

B counts images and M regions. The input has C channels and the output O, in G groups, and the
kernel has K = kh * kw taps. A filter is (K, F) with F = C / G * O, by channel and then output.
"""

import math
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from .products import is_exporting, matmul

# A region's pixels are padded to a multiple of this, so that few shapes of product occur.
_ROUND_TO = 16


class Geometry(NamedTuple):
    kernel_size: tuple[int, int]
    stride: tuple[int, int]
    padding: tuple[int, int]
    dilation: tuple[int, int]
    groups: int


class Filters(NamedTuple):
    """Every region's filter for every image, as the factors that generate them.

    The published generator is a 1x1 convolution, a sigmoid, and a 1x1 convolution in M groups.
    ``hidden`` is the sigmoid's output, and ``basis`` is the last convolution's weight.
    """

    base: Tensor  # (K, F), shared by all
    hidden: Tensor  # (B, M, K, M)
    basis: Tensor  # (M, M, F)

    def of(self, image: int, region: int) -> Tensor:
        return torch.addmm(self.base, self.hidden[image, region], self.basis[region])


def region_conv2d(x: Tensor, filters: Filters, guide: Tensor, geometry: Geometry) -> Tensor:
    """Y(u, v) = (W_t * X)(u, v) with t = argmax guide(u, v).

    The input and the filters get their gradient through this hard choice. The guide gets that of
    softmax(guide) as a stand-in: p_t (g_t - sum_s p_s g_s), with g_t = <dL/dY, W_t * X>.

    Args:
        x: (B, C, H, W), in the filters' type.
        guide: (B, M, H', W'), at the output's size.

    Returns:
        (B, O, H', W').
    """
    convolve = sparse_region_conv2d if x.is_cpu and not is_exporting() else dense_region_conv2d
    return convolve(x, filters, guide, geometry)


def dense_region_conv2d(x: Tensor, filters: Filters, guide: Tensor, geometry: Geometry) -> Tensor:
    """Apply every filter to every pixel, in one grouped convolution, and then select.

    That is M times the arithmetic. But no shape depends on the data, so a GPU runs it in a few
    kernels without waiting for the host, and it can be exported.
    """
    kernel_size, stride, padding, dilation, groups = geometry
    batch, channels, regions = int(x.shape[0]), int(x.shape[1]), int(guide.shape[1])
    weight = filters.base + torch.einsum("bmkj,mjf->bmkf", filters.hidden, filters.basis)
    # (B, M, K, C / G, G, O / G) -> (B, G, M, O / G, C / G, K): a group for each image's groups
    weight = weight.reshape(batch, regions, math.prod(kernel_size), channels // groups, groups, -1)
    weight = weight.permute(0, 4, 1, 5, 3, 2).reshape(-1, channels // groups, *kernel_size)
    images = x.reshape(1, -1, *x.shape[2:])
    outputs = F.conv2d(images, weight, None, stride, padding, dilation, batch * groups)
    outputs = outputs.reshape(batch, groups, regions, -1, *guide.shape[2:])

    numbers = torch.arange(regions, device=guide.device)[:, None, None]
    mask = (guide.argmax(1, keepdim=True) == numbers).to(outputs.dtype)
    if guide.requires_grad and not is_exporting():  # adds zero, with the softmax's gradient
        probabilities = guide.softmax(1)
        mask = mask + (probabilities - probabilities.detach()).to(mask.dtype)
    return (outputs * mask[:, None, :, None]).sum(2).flatten(1, 2).to(x.dtype)


def sparse_region_conv2d(x: Tensor, filters: Filters, guide: Tensor, geometry: Geometry) -> Tensor:
    """Gather each region's pixels, and apply only that region's filter. This suits a CPU."""
    return _RegionConv.apply(x, *filters, guide, geometry)


class _Region(NamedTuple):
    """The P pixels of one image that chose one filter. P' is P rounded up to ``_ROUND_TO``."""

    image: int
    number: int
    pixels: Tensor  # (P,) their rows in the output
    sources: Tensor  # (P' * K,) the rows of the padded input under them
    patches: Tensor  # (G, P', K * C / G) those rows' values


def _padded_rows(x: Tensor, geometry: Geometry) -> Tensor:
    """The padded input as (B, H, W, C)."""
    pad_y, pad_x = geometry.padding
    return F.pad(x.permute(0, 2, 3, 1), (0, 0, pad_x, pad_x, pad_y, pad_y)).contiguous()


def _regions(padded: Tensor, guide: Tensor, geometry: Geometry) -> Iterator[_Region]:
    batch, regions, out_height, out_width = guide.shape
    _, height, width, channels = padded.shape

    def steps(count: int, size: int) -> Tensor:
        return torch.arange(count, device=guide.device) * size

    (kh, kw), (sy, sx), _, (dy, dx), groups = geometry
    corners = steps(out_height, sy * width)[:, None] + steps(out_width, sx)
    corners = (steps(batch, height * width)[:, None, None] + corners).flatten()
    taps = (steps(kh, dy * width)[:, None] + steps(kw, dx)).flatten()
    choices = (guide.max(1).indices + steps(batch, regions)[:, None, None]).flatten()
    counts = torch.bincount(choices, minlength=batch * regions).tolist()
    order = choices.argsort(stable=True)
    sources = F.pad(corners[order], (0, _ROUND_TO))[:, None] + taps
    start = 0
    for choice, count in enumerate(counts):
        if count:
            region_sources = sources[start : start + count + -count % _ROUND_TO].flatten()
            patches = padded.view(-1, channels).index_select(0, region_sources)
            patches = patches.view(-1, kh * kw, groups, channels // groups).permute(2, 0, 1, 3)
            pixels = order[start : start + count]
            yield _Region(*divmod(choice, regions), pixels, region_sources, patches.flatten(2))
        start += count


def _by_group(matrix: Tensor, out_channels: int, groups: int) -> Tensor:
    """Rows of O values as (G, rows, O / G), without a copy."""
    return matrix.view(-1, groups, out_channels // groups).transpose(0, 1)


class _RegionConv(torch.autograd.Function):
    """Saves neither patches nor filters: the backward pass makes them again, one at a time."""

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        base: Tensor,
        hidden: Tensor,
        basis: Tensor,
        guide: Tensor,
        geometry: Geometry,
    ) -> Tensor:
        ctx.save_for_backward(x, base, hidden, basis, guide)
        ctx.geometry = geometry
        filters, width = Filters(base, hidden, basis), base.shape[1] * geometry.groups // x.shape[1]
        size = (len(x), width, *guide.shape[2:])
        output = torch.empty(
            size, dtype=x.dtype, device=x.device, memory_format=torch.channels_last
        )
        rows = output.permute(0, 2, 3, 1).view(-1, width)
        for region in _regions(_padded_rows(x, geometry), guide, geometry):
            matrix = _by_group(filters.of(region.image, region.number), width, geometry.groups)
            products = matmul(region.patches, matrix).transpose(0, 1).flatten(1)
            rows.index_copy_(0, region.pixels, products[: len(region.pixels)])
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, *factors, guide = ctx.saved_tensors
        geometry: Geometry = ctx.geometry
        filters, grads = Filters(*factors), Filters(*(f.new_zeros(f.shape) for f in factors))
        groups, width = geometry.groups, grad.shape[1]
        padded = _padded_rows(x, geometry)
        grad_padded = torch.zeros_like(padded)
        grad_rows = grad.permute(0, 2, 3, 1).reshape(-1, width)
        precise, count = torch.promote_types(guide.dtype, torch.float32), guide.shape[1]
        grad_mask = guide.new_zeros(len(grad_rows), count, dtype=precise)

        for image, regions in groupby(_regions(padded, guide, geometry), attrgetter("image")):
            matrices = [_by_group(filters.of(image, t), width, groups) for t in range(count)]
            for _, number, pixels, sources, patches in regions:
                padding = (0, 0, 0, patches.shape[1] - len(pixels))
                grad_out = _by_group(
                    F.pad(grad_rows.index_select(0, pixels), padding), width, groups
                )
                grad_patches = matmul(grad_out, matrices[number].mT)
                by_source = grad_patches.reshape(groups, len(sources), -1).transpose(0, 1)
                grad_padded.flatten(0, 2).index_add_(0, sources, by_source.flatten(1))

                grad_filter = matmul(patches.mT, grad_out).transpose(0, 1).reshape_as(filters.base)
                grads.base.add_(grad_filter)
                grads.hidden[image, number] = grad_filter @ filters.basis[number].T
                grads.basis[number].addmm_(filters.hidden[image, number].T, grad_filter)

                # The guide's gradient needs g_t for every filter t. For the chosen filter it
                # equals <grad_patches, patches>, which saves one product.
                for t, matrix in enumerate(matrices):
                    a, b = (
                        (grad_patches, patches)
                        if t == number
                        else (matmul(patches, matrix), grad_out)
                    )
                    grad_mask[pixels, t] = a.mul_(b).sum((0, 2), dtype=precise)[: len(pixels)]

        (top, left), (rows, columns) = geometry.padding, x.shape[2:]
        grad_x = grad_padded[:, top : top + rows, left : left + columns].permute(0, 3, 1, 2)
        grad_mask = grad_mask.view(len(x), *guide.shape[2:], count).permute(0, 3, 1, 2)
        probabilities = guide.softmax(1, dtype=precise)
        grad_guide = probabilities * (grad_mask - (probabilities * grad_mask).sum(1, keepdim=True))
        return grad_x, *grads, grad_guide.to(guide.dtype), None

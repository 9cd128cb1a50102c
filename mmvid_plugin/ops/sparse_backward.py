"""A convolution whose backward pass skips the cells that the loss did not use.

SSD's loss takes only the positive anchors and a few hard negatives, so most cells of its class maps
have no gradient. With many classes, their backward pass would be the largest part of a step.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from .products import compute_dtype, matmul

_MAX_USED = 0.5  # with a larger fraction of the cells, the dense backward pass is as fast


def conv3x3_sparse_backward(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """``conv2d(x, weight, bias, padding=1)``. For CPUs: finding the cells would stall a GPU."""
    dtype = compute_dtype(x)
    return _Conv3x3.apply(x.to(dtype), weight.to(dtype), bias.to(dtype))


class _Conv3x3(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return torch.conv2d(x, weight, bias, padding=1)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
        x, weight = ctx.saved_tensors
        cells = grad.permute(0, 2, 3, 1)
        used = (cells.amax(3) != 0) | (cells.amin(3) != 0)
        if used.float().mean() > _MAX_USED:
            geometry = ([1, 1], [1, 1], [1, 1], False, [0, 0], 1)
            return torch.ops.aten.convolution_backward(
                grad, x, weight, [len(weight)], *geometry, [True] * 3
            )
        # Each used cell's output is the product of the weight and the 3x3 patch around the cell.
        padded = torch.nn.functional.pad(x.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1)).contiguous()
        _, height, width, channels = padded.shape
        image, row, column = used.nonzero(as_tuple=True)
        steps = torch.arange(3, device=x.device)
        taps = (steps[:, None] * width + steps).flatten()
        sources = (((image * height + row) * width + column)[:, None] + taps).flatten()
        patches = padded.view(-1, channels)[sources].view(-1, 9 * channels)
        grad_rows = cells[image, row, column]

        grad_weight = matmul(grad_rows.T, patches).view(-1, 3, 3, channels).permute(0, 3, 1, 2)
        grad_patches = matmul(grad_rows, weight.permute(0, 2, 3, 1).flatten(1))
        grad_padded = torch.zeros_like(padded)
        grad_padded.view(-1, channels).index_add_(0, sources, grad_patches.view(-1, channels))
        return grad_padded[:, 1:-1, 1:-1].permute(0, 3, 1, 2), grad_weight, grad_rows.sum(0)

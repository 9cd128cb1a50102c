"""3x3 convolution by Winograd's F(4x4, 3x3) on a CPU (Lavin and Gray, 2016).

Y = A^T [(G W G^T) . (B^T X B)] A on tiles of 6x6 inputs, which takes a quarter of the
multiplications. The 36 products are one grouped 1x1 convolution. The stride is 1, and the padding
keeps the size.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numba import njit
from torch import Tensor

POINTS = 36
# For the interpolation points 0, 1, -1, 2, -2 and infinity.
_G = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_B = np.array(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ],
    np.float32,
)
_A = np.array(
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]], np.float32
)
_BAND_FLOATS = 1 << 22  # of tiles at a time, so that they stay in the cache


def transform_weight(weight: Tensor) -> Tensor:
    """(O, C, 3, 3) -> the (36 * O, C, 1, 1) weight of a convolution in 36 groups."""
    transform = torch.from_numpy(np.kron(_G, _G)).to(weight)
    return (transform @ weight.flatten(2).flatten(0, 1).T).view(-1, weight.shape[1], 1, 1)


def winograd_conv2d(
    x: Tensor, multiply: Callable[[Tensor], Tensor], bias: Tensor, relu: bool
) -> Tensor:
    """(B, C, H, W) float32 -> (B, O, H, W). ``multiply`` applies the transformed weight."""
    batch, channels, height, width = x.shape
    rows, columns = -(-height // 4), -(-width // 4)
    bands = -(-rows * columns * POINTS * channels // _BAND_FLOATS)
    band = -(-rows // bands)
    tiles = x.new_empty(1, band, columns, POINTS * channels)
    output, floor = x.new_empty(batch, height, width, len(bias)), np.float32(0 if relu else -np.inf)
    for image, result in zip(
        x.permute(0, 2, 3, 1).contiguous().numpy(), output.numpy(), strict=True
    ):
        for top in range(0, height, 4 * band):
            _to_tiles(image, top, tiles[0].numpy())
            products = multiply(tiles.permute(0, 3, 1, 2))[0].permute(1, 2, 0).contiguous()
            _from_tiles(products.numpy(), bias.numpy(), floor, result[top:])
    return output.permute(0, 3, 1, 2)


def with_dilation(
    convolve: Callable[[Tensor], Tensor], x: Tensor, dilation: Sequence[int]
) -> Tensor:
    """``convolve``, a 3x3 convolution with a padding of 1, on (B, C, H, W) as if it were dilated.

    A dilation of d is a plain convolution on each of d x d sub-grids, which take every dth pixel.
    They are laid side by side, with a line of zeros between them, so that one call does them all.
    """
    if tuple(dilation) == (1, 1):
        return convolve(x)
    (rows, rows_back), (columns, columns_back) = map(_by_sub_grid, x.shape[2:], dilation)
    mosaic = F.pad(x.permute(0, 2, 3, 1), (0, 0, 0, 1, 0, 1))[:, rows[:, None], columns]
    output = convolve(mosaic.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
    return output[:, rows_back[:, None], columns_back].permute(0, 3, 1, 2)


def _by_sub_grid(size: int, dilation: int) -> tuple[Tensor, Tensor]:
    """An axis' indices, one sub-grid after another with ``size`` between them, and the inverse."""
    order = torch.tensor(
        [i for first in range(dilation) for i in (*range(first, size, dilation), size)]
    )
    return order[:-1], order.argsort()[:size]


@njit(cache=True, fastmath={"contract"}, inline="always")
def _transform(
    matrix: np.ndarray, source: np.ndarray, start: int, out: np.ndarray, to: int, size: int
) -> None:
    """Multiply six vectors of ``size``, which follow each other in a flat array, by ``matrix``."""
    step = np.uintp(size)  # unsigned indices need no test for wrapping, so the loop vectorises
    for row in range(len(matrix)):
        first = 0 if matrix[row, 0] else 1  # every row has a zero at one end
        c0, c1, c2 = matrix[row, first], matrix[row, first + 1], matrix[row, first + 2]
        c3, c4 = matrix[row, first + 3], matrix[row, first + 4]
        i0, target = np.uintp(start + first * size), np.uintp(to + row * size)
        i1, i2 = i0 + step, i0 + step + step
        i3, i4 = i2 + step, i2 + step + step
        for n in range(step):
            near = c0 * source[i0 + n] + c1 * source[i1 + n] + c2 * source[i2 + n]
            out[target + n] = near + c3 * source[i3 + n] + c4 * source[i4 + n]


@njit(cache=True, nogil=True, fastmath={"contract"})
def _to_tiles(image: np.ndarray, top: int, tiles: np.ndarray) -> None:
    """From the (H, W, C) image's row ``top`` on, fill (rows, columns, 36 * C) tiles."""
    (height, width, channels), (rows, columns, _) = image.shape, tiles.shape
    line = (4 * columns + 2) * channels
    padded, mixed = np.zeros(6 * line, np.float32), np.empty(6 * line, np.float32)
    flat = tiles.reshape(-1)
    for row in range(rows):
        for i in range(6):
            y, target = top + 4 * row + i - 1, padded[i * line + channels :][: width * channels]
            if 0 <= y < height:
                source = image[y].reshape(-1)
                for n in range(len(source)):
                    target[n] = source[n]
            else:
                target[:] = 0
        _transform(_B, padded, 0, mixed, 0, line)
        for column in range(columns):
            for i in range(6):
                to = ((row * columns + column) * 6 + i) * 6 * channels
                _transform(_B, mixed, i * line + 4 * column * channels, flat, to, channels)


@njit(cache=True, nogil=True, fastmath={"contract"})
def _from_tiles(tiles: np.ndarray, bias: np.ndarray, floor: np.float32, out: np.ndarray) -> None:
    (height, width, channels), (rows, columns, _) = out.shape, tiles.shape
    half, line = np.empty(24 * channels, np.float32), np.empty(4 * channels, np.float32)
    flat, pixels, biases = (
        tiles.reshape(-1),
        out.reshape(-1),
        np.concatenate((bias, bias, bias, bias)),
    )
    for row in range(rows):
        for column in range(columns):
            _transform(
                _A, flat, (row * columns + column) * POINTS * channels, half, 0, 6 * channels
            )
            for i in range(min(4, height - 4 * row)):
                _transform(_A, half, 6 * i * channels, line, 0, channels)
                to = np.uintp(((4 * row + i) * width + 4 * column) * channels)
                for n in range(np.uintp(min(4, width - 4 * column) * channels)):
                    value = line[n] + biases[n]
                    pixels[to + n] = floor if value < floor else value

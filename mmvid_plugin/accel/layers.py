"""Layers for inference only, whose weights are prepared once instead of on every call.

Each gives the result of the layer that it replaces, and keeps that layer's attributes, because
some models read a layer's ``weight`` themselves.
"""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..models.drconv import DRConv
from ..ops.products import compute_dtype, has_onednn
from . import winograd

# With fewer channels or pixels, Winograd's transforms cost more than it saves. They run on one
# thread, so the same holds with more threads.
_WINOGRAD_CHANNELS, _WINOGRAD_PIXELS, _WINOGRAD_THREADS = 64, 19 * 19, 4
_CACHE_SIZE = 5  # a detection head serves five feature levels


class _Cache(dict):
    """The last few prepared weights. A copy starts empty, as oneDNN's tensors cannot be copied."""

    def get_or_make(self, key: tuple, make: Callable[[], Any]) -> Any:
        value = self.get(key)
        if value is None:
            for old in list(self)[: 1 - _CACHE_SIZE]:
                self.pop(old, None)
            value = self[key] = make()
        return value

    def __reduce__(self) -> tuple:
        return type(self), ()


def _scale_and_shift(norm: nn.Module, channels: int) -> tuple[Tensor, Tensor]:
    """A batch norm in eval mode is x * scale + shift. Running it on 0 and 1 gives both."""
    probe = torch.arange(2, dtype=torch.float64).view(2, 1, 1, 1).expand(2, channels, 1, 1)
    at_zero, at_one = deepcopy(norm).cpu().double()(probe).flatten(1)
    return at_one - at_zero, at_zero


class FusedConv2d(nn.Conv2d):
    """relu(norm(conv(x))) as one operation. The norm and the ReLU are optional.

    The output is channels-last only if the input is: mmcv's compiled ops misread that layout.
    """

    bias: Tensor

    def __init__(self, conv: Any, norm: nn.Module | None = None, relu: bool = False) -> None:
        sizes = (conv.in_channels, conv.out_channels, conv.kernel_size)
        super().__init__(
            *sizes, conv.stride, conv.padding, conv.dilation, conv.groups, device="meta"
        )
        weight = conv.weight.detach()
        bias = weight.new_zeros(len(weight)) if conv.bias is None else conv.bias.detach()
        if norm is not None:
            scale, shift = (part.to(weight) for part in _scale_and_shift(norm, len(weight)))
            weight, bias = weight * scale[:, None, None, None], bias * scale + shift
        self.weight, self.bias = nn.Parameter(weight, False), nn.Parameter(bias, False)
        self.relu = relu
        self._geometry: Any = (self.padding, self.stride, self.dilation, self.groups)
        self._cache = _Cache()

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(compute_dtype(x))
        if x.requires_grad or x.ndim != 4 or not x.numel() or not has_onednn(x, x.dtype):
            return self._plain(x)
        if self._suits_winograd(x):
            return self._winograd(x).contiguous() if x.is_contiguous() else self._winograd(x)
        # Packed weights need channels-last tensors, and converting costs more than they save.
        return self._plain(x) if x.is_contiguous() else self._onednn(x)

    def _plain(self, x: Tensor) -> Tensor:
        layout = torch.contiguous_format if x.is_contiguous() else torch.channels_last
        weight, bias = self._cache.get_or_make(
            (x.dtype, self.weight.device, layout),
            lambda: (self.weight.to(x.dtype, memory_format=layout), self.bias.to(x.dtype)),
        )
        output = self._conv_forward(x, weight, bias)
        return output.relu_() if self.relu else output

    def _onednn(self, x: Tensor) -> Tensor:
        weight, bias = self._cache.get_or_make(
            (x.dtype, x.shape),
            lambda: (_pack(self.weight.to(x.dtype), self._geometry, x), self.bias.to(x.dtype)),
        )
        activation = "relu" if self.relu else "none"
        convolve = torch.ops.mkldnn._convolution_pointwise
        return convolve(x, weight, bias, *self._geometry, activation, [], "")

    def _suits_winograd(self, x: Tensor) -> bool:
        return (
            self.kernel_size == (3, 3)
            and self._geometry == (self.dilation, (1, 1), self.dilation, 1)
            and min(self.in_channels, self.out_channels) >= _WINOGRAD_CHANNELS
            and x.shape[2:].numel() >= _WINOGRAD_PIXELS
            and x.dtype == self.weight.dtype == torch.float32
            and torch.get_num_threads() <= _WINOGRAD_THREADS
        )

    def _winograd(self, x: Tensor) -> Tensor:
        geometry = ((0, 0), (1, 1), (1, 1), winograd.POINTS)

        def multiply(tiles: Tensor) -> Tensor:
            weight = self._cache.get_or_make(
                ("winograd", tiles.shape),
                lambda: _pack(winograd.transform_weight(self.weight), geometry, tiles),
            )
            convolve = torch.ops.mkldnn._convolution_pointwise
            return convolve(tiles, weight, None, *geometry, "none", [], "")

        convolve = partial(
            winograd.winograd_conv2d, multiply=multiply, bias=self.bias, relu=self.relu
        )
        return winograd.with_dilation(convolve, x, self.dilation)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, relu={self.relu}"


def _pack(weight: Tensor, geometry: tuple, x: Tensor) -> Tensor:
    """The weight in the layout that oneDNN prefers for inputs of the size of ``x``."""
    weight = weight.to(memory_format=torch.channels_last)
    return torch.ops.mkldnn._reorder_convolution_weight(weight, *geometry, x.shape)


class PackedLinear(nn.Linear):
    """On a CPU, runs on oneDNN with packed weights. Elsewhere it only casts its weights once."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__(linear.in_features, linear.out_features, device="meta")
        self.weight, self.bias = linear.weight, linear.bias
        self._cache = _Cache()

    def forward(self, x: Tensor) -> Tensor:
        dtype = compute_dtype(x)
        onednn = x.ndim > 1 and x.numel() > 0 and not x.requires_grad and has_onednn(x, dtype)
        weight, bias = self._cache.get_or_make(
            (dtype, self.weight.device, onednn), lambda: self._prepare(dtype, onednn)
        )
        if onednn:
            x = x.to(dtype).contiguous()
            return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
        return F.linear(x, weight, bias)

    def _prepare(self, dtype: torch.dtype, onednn: bool) -> tuple[Tensor, Tensor | None]:
        weight, bias = self.weight.to(dtype), None if self.bias is None else self.bias.to(dtype)
        if onednn:
            weight = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), 256)
        return weight, bias


class CachedDRConv(nn.Module):
    """A ``DRConv`` that lays out and casts the fixed parts of its filters once."""

    def __init__(self, conv: DRConv) -> None:
        super().__init__()
        self.conv, self._cache = conv, _Cache()

    def forward(self, x: Tensor) -> Tensor:
        return self.conv.convolve(x, self._static_filters)

    def _static_filters(self, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        key = (dtype, self.conv.weight.device)
        return self._cache.get_or_make(key, lambda: self.conv.static_filters(dtype))

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from torch import Tensor, nn

from ..compat.activation_checkpointing import keep_context_variables
from ..ops.products import is_exporting
from ..ops.region_conv import Filters, Geometry, region_conv2d

Size = int | tuple[int, int]

# For each image of the batch, the fractions of the height and of the width that are not padding.
_VALID_RATIOS: ContextVar[list[tuple[float, float]] | None] = ContextVar("ratios", default=None)
keep_context_variables()


@contextmanager
def unpadded_sizes(
    image_shapes: Sequence[Sequence[int]], batch_shape: Sequence[int]
) -> Iterator[None]:
    """Within this block, DRConv layers leave a batch's padding out when they generate filters.

    An image's result then does not depend on the other images in its batch. The setting holds for
    the calling thread only.

    Args:
        image_shapes: each image's (height, width) before padding. Empty means no padding.
        batch_shape: the padded batch's shape, which ends with its height and width.
    """
    height, width = batch_shape[-2:]
    token = _VALID_RATIOS.set([(h / height, w / width) for h, w, *_ in image_shapes] or None)
    try:
        yield
    finally:
        _VALID_RATIOS.reset(token)


def _bin_weights(x: Tensor, axis: int, ratio: float, bins: int) -> Tensor:
    """(bins, length) adaptive average pooling of the first ``ratio`` of an axis, as a matrix.

    ONNX has no such pooling. Everything here is a tensor, so a recorded graph takes any size.
    """
    length = x.shape[axis]
    used = (x.new_ones((), dtype=torch.float64) * length * ratio).ceil().long()
    cells, numbers = torch.arange(length, device=x.device), torch.arange(bins, device=x.device)
    start, end = numbers[:, None] * used, (numbers[:, None] + 1) * used  # both times `bins`
    inside = (((cells + 1) * bins > start) & (cells * bins < end)).to(x.dtype)
    return inside / inside.sum(1, keepdim=True)


class RegionParameters(nn.Module):
    """The guide and the filter generator.

    They are bare parameters, not layers, so that a backbone's blanket initialisation of its
    convolutions cannot overwrite the zeros.
    """

    starts_neutral = True

    def __init__(self, conv: nn.Conv2d, num_regions: int) -> None:
        super().__init__()
        guide = nn.Conv2d(conv.in_channels, num_regions, conv.weight.shape[2:])  # type: ignore[arg-type]
        hidden = nn.Linear(conv.in_channels, num_regions**2)
        self.guide_weight, self.guide_bias = guide.weight, guide.bias
        self.hidden_weight, self.hidden_bias = hidden.weight, hidden.bias
        self.output_weight = nn.Parameter(
            torch.zeros(num_regions, num_regions, conv.weight.shape[1] * conv.out_channels)
        )


@MODELS.register_module()
class DRConv(nn.Module):
    """Dynamic region-aware convolution, in the place of ``nn.Conv2d``.

    A guide convolution assigns each output pixel to one of ``num_regions`` regions, and each region
    has its own filter for each image. That filter is ``weight`` plus a generated part that starts
    at zero, so pretrained weights load and a fresh layer equals the plain one. The published layer
    has the generated part alone.

    This is not a subclass of ``nn.Conv2d``: tools that fold batch norm into ``weight`` would miss
    the generated part.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size = 0,
        dilation: Size = 1,
        groups: int = 1,
        bias: bool = True,
        num_regions: int = 4,
    ) -> None:
        super().__init__()
        if num_regions < 1 or isinstance(padding, str):
            raise ValueError(
                f"num_regions must be at least 1 and padding a number, "
                f"got {num_regions} and {padding!r}"
            )
        conv = nn.Conv2d(
            in_channels, out_channels, kernel_size, stride, padding, dilation, groups, bias
        )
        self.in_channels, self.out_channels = in_channels, out_channels
        self.num_regions = num_regions
        self.geometry = Geometry(*(getattr(conv, name) for name in Geometry._fields))
        self.weight, self.bias = conv.weight, conv.bias
        self.regions = RegionParameters(conv, num_regions)

    def guide(self, x: Tensor) -> Tensor:
        """(B, num_regions, H', W'). The largest channel is the pixel's region."""
        regions, geometry = self.regions, self.geometry
        return F.conv2d(
            x,
            regions.guide_weight,
            regions.guide_bias,
            geometry.stride,
            geometry.padding,
            geometry.dilation,
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.convolve(x, self.static_filters)

    def static_filters(self, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """The ``base`` and the ``basis`` of ``Filters``, which do not depend on the input."""
        base = self.weight.permute(2, 3, 1, 0).flatten(2).flatten(0, 1).contiguous()
        return base.to(dtype), self.regions.output_weight.to(dtype)

    def convolve(self, x: Tensor, static_filters: Callable[[torch.dtype], tuple]) -> Tensor:
        """``forward``, for a caller that passes a cached version of ``static_filters``."""
        regions, count, guide = self.regions, self.num_regions, self.guide(x)
        pooled = self._pooled(x).flatten(2).transpose(1, 2)
        hidden = F.linear(pooled, regions.hidden_weight, regions.hidden_bias)
        hidden = hidden.sigmoid().unflatten(2, (count, count)).transpose(1, 2).to(guide.dtype)
        base, basis = static_filters(guide.dtype)
        output = region_conv2d(
            x.to(guide.dtype), Filters(base, hidden, basis), guide, self.geometry
        )
        return output if self.bias is None else output + self.bias[:, None, None].to(output.dtype)

    def _pooled(self, x: Tensor) -> Tensor:
        """Each image without its batch padding, averaged down to the kernel's size."""
        size, (height, width) = self.geometry.kernel_size, x.shape[2:]
        ratios = _VALID_RATIOS.get() or [(1, 1)] * len(x)
        if is_exporting():
            pooled = [
                _bin_weights(x, 2, rows, size[0]) @ x[i] @ _bin_weights(x, 3, columns, size[1]).T
                for i, (rows, columns) in enumerate(ratios)
            ]
            return torch.stack(pooled)
        if all(ratio == (1, 1) for ratio in ratios):
            return F.adaptive_avg_pool2d(x, size)
        areas = (
            image[None, :, : math.ceil(height * rows), : math.ceil(width * columns)]
            for image, (rows, columns) in zip(x, ratios, strict=True)
        )
        return torch.cat([F.adaptive_avg_pool2d(area, size) for area in areas])

    def extra_repr(self) -> str:
        options = dict(self.geometry._asdict(), num_regions=self.num_regions)
        return f"{self.in_channels}, {self.out_channels}, " + ", ".join(
            f"{name}={value}" for name, value in options.items()
        )

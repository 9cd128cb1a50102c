"""Matrix products.

On a CPU, torch gives float32 products to MKL and convolutions to oneDNN. On AMD processors oneDNN
is over twice as fast, so large products go there too.
"""

import os
import platform
from typing import Any

import torch
from llvmlite.binding import get_host_cpu_features
from torch import Tensor

# oneDNN compiles a kernel for each new shape, which does not pay off for smaller products.
_MIN_MULTIPLICATIONS = 1 << 24


def is_exporting() -> bool:
    """Whether a graph is being recorded. It can hold only torch's own ops, with fixed shapes."""
    is_compiling = getattr(torch.compiler, "is_compiling", None)  # from torch 2.3
    return torch.jit.is_tracing() or bool(is_compiling and is_compiling())


def has_onednn(x: Tensor, dtype: torch.dtype) -> bool:
    """Whether oneDNN can work in ``dtype`` where ``x`` is."""
    if not x.is_cpu or is_exporting():
        return False
    if not (torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled):
        return False
    if dtype == torch.bfloat16:
        return torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return dtype == torch.float32


def has_fast_bfloat16() -> bool:
    """Whether this CPU has bfloat16 instructions. Without them it is slower than float32.

    oneDNN's own test is not enough: it also passes on any AVX-512 CPU, where it emulates them.
    """
    if not has_onednn(torch.empty(0, device="cpu"), torch.bfloat16):
        return False
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return True
    if os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() in ("AVX512_CORE", "AVX512_CORE_VNNI"):
        return False
    return any(get_host_cpu_features().get(name) for name in ("avx512bf16", "amx-bf16"))


def compute_dtype(x: Tensor) -> torch.dtype:
    """The type in which a product with ``x`` is computed under the present autocast state."""
    empty = x.new_empty(0, 0)
    return (empty @ empty).dtype


def suits_onednn(a: Tensor, b: Tensor) -> bool:
    """Whether ``matmul`` gives ``a @ b`` to oneDNN: it is large, in float32 and on a CPU."""
    if not has_onednn(a, a.dtype) or a.shape[-2] * a.shape[-1] * b.shape[-1] < _MIN_MULTIPLICATIONS:
        return False
    return compute_dtype(a) == b.dtype == torch.float32


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """``a @ b`` for (..., N, K) and (..., K, M) with the same leading sizes."""
    if not suits_onednn(a, b):
        return a @ b
    if a.ndim == 2:
        return _Product.apply(a, b)
    parts = [matmul(left, right) for left, right in zip(a, b, strict=True)]
    return parts[0][None] if len(parts) == 1 else torch.stack(parts)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        weight = b.T if b.T.is_contiguous() else b.contiguous().T
        return torch.ops.mkldnn._linear_pointwise(a.contiguous(), weight, None, "none", [], "")

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        a, b = ctx.saved_tensors
        need_a, need_b = ctx.needs_input_grad
        # b is usually a layer's transposed weight, so its gradient is laid out that way too.
        return matmul(grad, b.T) if need_a else None, matmul(grad.T, a).T if need_b else None

"""SELSA's attention of N proposals over M reference proposals (S-SELSA, Eq. 3, 5 and 6)."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from .products import matmul, suits_onednn

_CACHE_FLOATS = 1 << 21  # how many logits a CPU's cache holds


def normalize_heads(x: Tensor, heads: int) -> Tensor:
    """Give each head's d = D / heads channels of (N, D) a mean of 0 and a variance of 1.

    The logit of two such vectors is sqrt(d) times their correlation, so it cannot saturate.
    """
    split = x.unflatten(1, (heads, -1))
    return F.layer_norm(split, split.shape[-1:]).flatten(1).to(x.dtype)


def _split_heads(x: Tensor, heads: int) -> Tensor:
    """(N, D) -> (heads, N, D / heads)."""
    return x.unflatten(1, (heads, -1)).transpose(0, 1)


def _logits(q: Tensor, k: Tensor) -> Tensor:
    return matmul(q * q.shape[-1] ** -0.5, k.contiguous().transpose(1, 2))


def attention_logits(queries: Tensor, keys: Tensor, heads: int) -> Tensor:
    """(N, D) and (M, D) -> (heads, N, M): each head's q_i . k_j / sqrt(d)."""
    return _logits(_split_heads(queries, heads), _split_heads(keys, heads))


def attend(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    heads: int,
    adjust: Callable[[Tensor], Tensor] | None = None,
) -> Tensor:
    """For each head, sum_j softmax_j(adjust(q_i . k_j / sqrt(d))) v_j, where d = D / heads.

    Args:
        queries: (N, D).
        keys, values: (M, D). With M = 0 the result is zero.
        adjust: maps the (H, N, M) logits of any H heads to new ones.

    Returns:
        (N, D).
    """
    q, k, v = (_split_heads(x, heads) for x in (queries, keys, values))
    pairs = len(queries) * len(keys)
    # torch's fused kernel saves memory in training, but its products on a CPU are MKL's.
    if adjust is None and pairs and (q.requires_grad or not suits_onednn(q, k.mT)):
        mixed = F.scaled_dot_product_attention(q[None], k[None], v[None])[0]
    else:
        # A CPU is faster on a few heads at a time, whose logits stay in its cache.
        step = max(_CACHE_FLOATS // max(pairs, 1), 1) if q.is_cpu else heads
        parts = []
        for some_q, some_k, some_v in zip(*(x.split(step) for x in (q, k, v)), strict=True):
            logits = _logits(some_q, some_k)
            weights = (adjust(logits) if adjust else logits).softmax(-1)
            parts.append(matmul(weights.to(v.dtype), some_v))
        mixed = torch.cat(parts)
    return mixed.transpose(0, 1).flatten(1)

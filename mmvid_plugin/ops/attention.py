"""SELSA's attention of N proposals over M reference proposals (S-SELSA, Eq. 3, 5 and 6)."""

from collections.abc import Callable

import torch.nn.functional as F
from torch import Tensor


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
        adjust: maps the (heads, N, M) logits to new ones.

    Returns:
        (N, D).
    """
    q, k, v = (x.unflatten(1, (heads, -1)).transpose(0, 1) for x in (queries, keys, values))
    if adjust is None and len(queries) and len(keys):
        mixed = F.scaled_dot_product_attention(q[None], k[None], v[None])[0]
    else:
        logits = (q * q.shape[-1] ** -0.5) @ k.transpose(1, 2)
        mixed = (adjust(logits) if adjust else logits).softmax(-1).to(v.dtype) @ v
    return mixed.transpose(0, 1).flatten(1)

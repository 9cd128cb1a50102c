"""Dividing a dataset among the ranks of a distributed run."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from mmdet.registry import DATA_SAMPLERS
from mmengine.dist import get_dist_info
from torch.utils.data import Sampler

from ...utils.balancing import assign_videos


@DATA_SAMPLERS.register_module()
class WholeVideoSampler(Sampler[int]):
    """For testing: each rank gets whole videos, in order, and about as many frames as the others.

    Nothing is padded, so each frame is seen once, and a rank may get no frame at all.
    """

    def __init__(self, dataset: Any, seed: int | None = None) -> None:
        rank, world_size = get_dist_info()
        lengths = np.concatenate(
            [d.video_lengths() for d in getattr(dataset, "datasets", [dataset])]
        )
        owners = assign_videos(lengths, world_size)
        self._indices = np.flatnonzero(np.repeat(owners == rank, lengths))

    def __iter__(self) -> Iterator[int]:
        return iter(self._indices.tolist())

    def __len__(self) -> int:
        return len(self._indices)

"""Sharing videos among the processes that ``torchrun`` starts."""

import json
import os
import time
from collections.abc import Sequence
from datetime import timedelta
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..utils.balancing import assign_videos
from .inputs import Input


class Rank(NamedTuple):
    number: int
    total: int
    local: int  # its number on this machine

    @classmethod
    def of_this_process(cls) -> "Rank":
        defaults = dict(RANK=0, WORLD_SIZE=1, LOCAL_RANK=0)
        return cls(*(int(os.environ.get(name, value)) for name, value in defaults.items()))

    def share(self, inputs: Sequence[Input]) -> list[Input]:
        """This rank's videos. The ranks get about the same number of bytes."""
        if self.total == 1:
            return list(inputs)
        sizes = np.array([item.size() + 1 for item in inputs])  # + 1 spreads those of size 0 too
        return list(compress(inputs, assign_videos(sizes, self.total) == self.number))

    def device(self) -> str | None:
        """This rank's GPU, which is shared if there are too few. None without ranks or GPUs."""
        if self.total == 1:
            return None
        import torch

        gpus = torch.cuda.device_count()
        return f"cuda:{self.local % gpus}" if gpus else None

    @property
    def gathers(self) -> bool:
        """Whether rank 0 can collect the others' failures, which needs ``torchrun``'s store."""
        return self.total > 1 and "TORCHELASTIC_RUN_ID" in os.environ

    def gather(self, failed: list[str]) -> list[str]:
        """Rank 0 waits for the others, and gets their failures too. The others are left with none.

        ``torchrun`` kills all ranks as soon as one exits with an error, so only the last may.
        """
        if not self.gathers:
            return failed
        from torch.distributed import rendezvous

        store, _, _ = next(rendezvous("env://", timeout=timedelta(days=20)))
        attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
        keys = [f"mmvid/{attempt}/{number}" for number in range(self.total)]
        store.set(keys[self.number], json.dumps(failed))
        counter = f"mmvid/{attempt}/done"
        store.add(counter, 1)
        if self.number:
            return []
        while store.add(counter, 0) < self.total:  # unlike the store's own wait, Ctrl-C ends this
            time.sleep(0.2)
        return [name for key in keys for name in json.loads(store.get(key))]

"""A training loop whose every iteration can be reproduced without running the earlier ones."""

import random
from collections.abc import Iterator
from itertools import count, islice, repeat
from typing import Any

import numpy as np
import torch
from mmdet.registry import LOOPS
from mmengine.runner import IterBasedTrainLoop, Runner
from torch.utils.data import DataLoader, Dataset

from ..utils.errors import DamagedFrameError

MAX_DAMAGED_IN_A_BATCH = 100


def _seed(*keys: int) -> int:
    return int(np.random.SeedSequence(keys).generate_state(1)[0])


class _SeededBatches(Dataset):
    """Maps a seed and a batch's indices to the batch. Damaged samples are replaced."""

    def __init__(self, loader: DataLoader) -> None:
        self._dataset: Any = loader.dataset
        self._collate = loader.collate_fn

    def __getitem__(self, request: Any) -> dict:
        seed, indices = request
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        samples, damaged = [], []
        for index in indices:
            while True:
                try:
                    samples.append(self._dataset[index])
                    break
                except DamagedFrameError as error:
                    damaged.append(str(error))
                    if len(damaged) == MAX_DAMAGED_IN_A_BATCH:
                        raise
                    index = np.random.randint(len(self._dataset))
        return dict(self._collate(samples), damaged=damaged)


def _unchanged(batch: Any) -> Any:
    return batch


class _IdleLoader:
    """Stands in for the loader in the parent loop, which would read every batch that it skips."""

    def __init__(self, loader: DataLoader) -> None:
        self._loader = loader
        self.dataset = loader.dataset
        self.batch_size = getattr(loader.batch_sampler, "batch_size", None)

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[None]:
        return repeat(None)


def _index_batches(batch_sampler: Any) -> Iterator[list[int]]:
    for epoch in count():
        if hasattr(batch_sampler.sampler, "set_epoch"):
            batch_sampler.sampler.set_epoch(epoch)
        yield from batch_sampler


@LOOPS.register_module()
class ResumableTrainLoop(IterBasedTrainLoop):
    """``IterBasedTrainLoop``, with all randomness drawn from the seed, the rank and the iteration.

    A resumed run therefore reads no frame that it skips, and sees what an unbroken run would have,
    with any number of workers. Damaged frames are named, skipped and counted.
    """

    def __init__(self, runner: Runner, dataloader: DataLoader | dict, **kwargs: Any) -> None:
        loader = runner.build_dataloader(dataloader, seed=runner.seed)
        super().__init__(runner, _IdleLoader(loader), **kwargs)
        self._batches = self._read_batches(loader)

    def _read_batches(self, loader: DataLoader) -> Iterator[dict]:
        """A generator, so it starts only after resuming has set the iteration."""
        seed, rank = self.runner.seed, self.runner.rank
        numbered = islice(
            enumerate(_index_batches(loader.batch_sampler)), self.iter, self.max_iters
        )
        yield from DataLoader(
            _SeededBatches(loader),
            sampler=((_seed(seed, rank, i, 0), batch) for i, batch in numbered),
            batch_size=None,
            collate_fn=_unchanged,
            num_workers=loader.num_workers,
            prefetch_factor=loader.prefetch_factor,
            pin_memory=torch.cuda.is_available(),
        )

    def run_iter(self, _: None) -> None:
        runner, data_batch = self.runner, next(self._batches)
        for message in data_batch.pop("damaged"):
            skipped = runner.message_hub.get_info("damaged_frames", 0) + 1
            runner.message_hub.update_info("damaged_frames", skipped)
            # mmengine shows only errors from ranks other than the first.
            report = runner.logger.error if runner.rank else runner.logger.warning
            report(f"{message}. Skipped, as {skipped} samples have been so far")
        torch.manual_seed(_seed(runner.seed, runner.rank, self.iter, 1))
        super().run_iter(data_batch)

from typing import Any

from mmdet.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ..models.memory import ReferenceMemory


@HOOKS.register_module()
class ReferenceMemoryHook(Hook):
    """Gives each video a memory of its own while mmengine's loops validate or test on it."""

    def __init__(self) -> None:
        self._memory = ReferenceMemory()

    def _before_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, mode: str = "train"
    ) -> None:
        if mode == "train" or not isinstance(keys := data_batch["data_samples"][0], list | tuple):
            return
        if "references" in keys[0]:
            if keys[0].previous is None:
                self._memory = ReferenceMemory()
            data_batch["memory"] = self._memory

    def _after_epoch(self, runner: Runner, mode: str = "train") -> None:
        self._memory = ReferenceMemory()

"""Saving checkpoints so that a run killed at any moment can resume."""

from collections import deque
from pathlib import Path
from typing import Any

from mmdet.registry import HOOKS
from mmengine.dist import is_main_process
from mmengine.hooks import CheckpointHook
from mmengine.runner import Runner

from ..compat.checkpoint_io import AtomicBackend
from .checkpoints import LAST_CHECKPOINT


@HOOKS.register_module()
class AtomicCheckpointHook(CheckpointHook):
    """Writes the checkpoint whole, then ``last_checkpoint``, and only then removes older ones.

    ``CheckpointHook`` removes first and writes in place. This one is for local and mounted folders.
    """

    keep_ckpt_ids: deque

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(backend_args=dict(backend="atomic"), **kwargs)

    def before_train(self, runner: Runner) -> None:
        super().before_train(runner)
        if is_main_process():
            for unfinished in Path(self.out_dir).glob(".*.partial.pth"):
                unfinished.unlink()  # left by a run that was killed

    def _save_checkpoint_with_step(self, runner: Runner, step: int, meta: dict) -> None:
        def path_of(number: int) -> Path:
            return Path(self.out_dir, self.filename_tmpl.format(number)).absolute()

        outdated: set[int] = set()
        if self.max_keep_ckpts > 0 and step not in self.keep_ckpt_ids:
            outdated = set(self.keep_ckpt_ids)
            self.keep_ckpt_ids.append(step)
            outdated -= set(self.keep_ckpt_ids)
            runner.message_hub.update_info("keep_ckpt_ids", list(self.keep_ckpt_ids))
        self.last_ckpt = str(path_of(step))
        runner.message_hub.update_info("last_ckpt", self.last_ckpt)
        options = ("save_optimizer", "save_param_scheduler", "by_epoch", "backend_args")
        runner.save_checkpoint(
            self.out_dir,
            self.filename_tmpl.format(step),
            meta=meta,
            **{name: getattr(self, name) for name in options},
        )
        if is_main_process():
            AtomicBackend().put(self.last_ckpt.encode(), Path(runner.work_dir, LAST_CHECKPOINT))
            for number in outdated:
                path_of(number).unlink(missing_ok=True)

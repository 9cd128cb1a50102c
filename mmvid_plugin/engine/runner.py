"""mmengine's runner, extended to protect its work folder and to run fully without a GPU."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from mmengine import Config
from mmengine.device import get_device
from mmengine.model import is_model_wrapper, revert_sync_batchnorm
from mmengine.optim import OptimWrapper
from mmengine.registry import MODEL_WRAPPERS, RUNNERS
from mmengine.runner import Runner
from torch import nn

from ..compat.allocator import reuse_freed_memory
from ..compat.patching import no_cuda_device
from ..ops.products import has_fast_bfloat16
from .checkpoints import resolve_checkpoint
from .migration import migrate
from .saved_config import follow_moved_folder
from .work_folder_hook import WorkFolderHook, on_main_rank, work_folder_of

_LONG_LISTINGS = ("System environment:", "Config:", "Hooks will be executed")


class _BFloat16OptimWrapper(OptimWrapper):
    """Mixed precision on a CPU. bfloat16 has float32's range, so the loss needs no scaling."""

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        with super().optim_context(model), torch.autocast("cpu", torch.bfloat16):
            yield


def _is_for_the_terminal(record: logging.LogRecord) -> bool:
    """mmengine starts each run with hundreds of lines that are of use only in the log file."""
    return not str(record.msg).lstrip("\n-").startswith(_LONG_LISTINGS)


@RUNNERS.register_module()
class VideoRunner(Runner):
    """On a CPU, ranks talk through gloo and ``--amp`` is bfloat16. On a GPU both are stock.

    Training locks the work folder and keeps any earlier run in it whole: see ``WorkFolder``.
    """

    _load_from: str | None

    @classmethod
    def from_cfg(cls, cfg: Any) -> Runner:
        if isinstance(cfg, Config):
            follow_moved_folder(cfg := migrate(deepcopy(cfg)))
            # mmdet's test.py needs a checkpoint argument, so a model with its own weights gets "".
            cfg.load_from = cfg.get("load_from") or None
        return super().from_cfg(cfg)

    def train(self) -> nn.Module:
        folder = work_folder_of(self)
        with ExitStack() as stack:
            on_main_rank(lambda: stack.enter_context(folder.locked()))
            named = resolve_checkpoint(self._load_from) if self._load_from else None
            latest = folder.latest() if self._resume else None
            continues = latest is not None and (
                named is None or Path(named).resolve() == latest.resolve()
            )
            self._load_from = str(latest) if continues else named
            self.register_hook(WorkFolderHook(folder, named, continues))
            return super().train()

    def build_logger(self, *args: Any, **kwargs: Any) -> logging.Logger:
        logger = super().build_logger(*args, **kwargs)
        for handler in logger.handlers:
            if not isinstance(handler, logging.FileHandler):
                handler.addFilter(_is_for_the_terminal)
        return logger

    def dump_config(self) -> None:
        """Does nothing. mmengine would replace any file of that name, even when only testing."""

    def setup_env(self, env_cfg: dict) -> None:
        if get_device() != "cpu":
            super().setup_env(env_cfg)
            return
        reuse_freed_memory()
        dist_cfg = dict(env_cfg.get("dist_cfg", {}), backend="gloo")
        with no_cuda_device():
            super().setup_env(dict(env_cfg, dist_cfg=dist_cfg))

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        """mmengine gives every wrapper ``device_ids``, which must be left out on a CPU."""
        if get_device() != "cpu" or not self.distributed or is_model_wrapper(model):
            return super().wrap_model(model_wrapper_cfg, model)
        if model_wrapper_cfg is None:
            unused = self.cfg.get("find_unused_parameters", False)
            model_wrapper_cfg = dict(broadcast_buffers=False, find_unused_parameters=unused)
        if any(isinstance(module, nn.SyncBatchNorm) for module in model.modules()):
            self.logger.warning("SyncBN needs GPUs, so each rank keeps its own batch statistics")
            model = revert_sync_batchnorm(model)
        defaults = dict(type="MMDistributedDataParallel", module=model)
        return MODEL_WRAPPERS.build(model_wrapper_cfg, default_args=defaults)

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        if (
            get_device() == "cpu"
            and isinstance(optim_wrapper, dict)
            and optim_wrapper.get("type") == "AmpOptimWrapper"
        ):
            options = {k: v for k, v in optim_wrapper.items() if k not in ("loss_scale", "dtype")}
            if not (fast := has_fast_bfloat16()):
                self.logger.warning("This CPU has no bfloat16 instructions, so --amp is float32")
            optim_wrapper = dict(options, type=_BFloat16OptimWrapper if fast else OptimWrapper)
        return super().build_optim_wrapper(optim_wrapper)

    def scale_lr(self, optim_wrapper: Any, auto_scale_lr: dict | None = None) -> None:
        """Also scale the base rate, which the log shows when layers have rates of their own."""
        super().scale_lr(optim_wrapper, auto_scale_lr)
        base = getattr(optim_wrapper, "base_param_settings", None)
        if base and auto_scale_lr and auto_scale_lr.get("enable"):
            loader = self._train_dataloader
            batch = loader["batch_size"] if isinstance(loader, dict) else loader.batch_size
            base["lr"] *= self.world_size * batch / auto_scale_lr["base_batch_size"]

    def build_param_scheduler(self, scheduler: Any) -> Any:
        """Drop the stages that begin after the last iteration, which mmengine would refuse.

        There are such stages when a user lowers ``max_iters`` for a quick trial.
        """
        if isinstance(scheduler, list):
            scheduler = [stage for stage in scheduler if not self._starts_too_late(stage)]
        return super().build_param_scheduler(scheduler)

    def _starts_too_late(self, stage: Any) -> bool:
        by_iteration = isinstance(stage, dict) and not stage.get("by_epoch", True)
        return by_iteration and stage.get("begin", 0) >= self.max_iters

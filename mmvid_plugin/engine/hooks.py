"""Hooks that stop a run which would give wrong results."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from mmdet.registry import HOOKS
from mmengine.dist import all_gather_object, all_reduce
from mmengine.hooks import Hook
from mmengine.model import BaseTTAModel
from mmengine.runner import Runner
from torch import Tensor

from ..data.class_names import unmatched_names
from ..data.coco_classes import synonyms
from ..data.datasets.video_dataset import VideoDetDataset
from ..models.utils import without_wrapper
from ..utils.errors import UserError
from .checkpoints import checkpoint_classes, load_trained_weights

_RUNNING_STATISTICS = ("running_mean", "running_var")


def _bare_model(runner: Runner) -> Any:
    model = without_wrapper(runner.model)
    return model.module if isinstance(model, BaseTTAModel) else model


def _video_datasets(dataset: Any) -> Iterator[VideoDetDataset]:
    """The dataset itself, or those that its wrappers hold."""
    if isinstance(dataset, VideoDetDataset):
        yield dataset
    elif hasattr(dataset, "datasets"):
        for inner in dataset.datasets:
            yield from _video_datasets(inner)
    elif hasattr(dataset, "dataset"):
        yield from _video_datasets(dataset.dataset)


@HOOKS.register_module()
class SetupCheckHook(Hook):
    """Before the first step, check that the data, the head and the checkpoint agree."""

    priority = "VERY_HIGH"

    def __init__(self) -> None:
        self._checkpoint: dict | None = None

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        self._checkpoint = checkpoint

    def before_train(self, runner: Runner) -> None:
        training = list(_video_datasets(runner.train_dataloader.dataset))
        self._check_names(runner, training)
        validation = self._scored_datasets(runner.val_loop) if runner.val_loop else []
        self._check_datasets(runner, training + validation)
        if runner.iter > 0:
            self._check_checkpoint_classes(training)
        batch = (
            runner.train_dataloader.batch_size or runner.train_dataloader.batch_sampler.batch_size
        )
        # Where layers have rates of their own, mmengine adds a last group with the base rate.
        group = runner.optim_wrapper.param_groups[-1]
        rate = group.get("initial_lr", group["lr"])
        runner.logger.info(
            f"Effective batch: {batch * runner.world_size} samples ({batch} on each of "
            f"{runner.world_size} ranks), base learning rate {rate:g}"
        )
        self._checkpoint = None

    def before_test(self, runner: Runner) -> None:
        datasets = self._scored_datasets(runner.test_loop)
        self._check_datasets(runner, datasets)
        self._check_checkpoint_classes(datasets)
        if self._checkpoint is not None:
            name = runner.cfg.get("load_from") or "the checkpoint"
            load_trained_weights(_bare_model(runner), self._checkpoint, name)
        self._checkpoint = None

    @staticmethod
    def _check_names(runner: Runner, datasets: list[VideoDetDataset]) -> None:
        """The config may leave classes out. If it also adds some, a name is probably misspelt."""
        wanted = sorted({name for dataset in datasets for name in dataset.metainfo["classes"]})
        present = sorted({name for dataset in datasets for name in dataset.file_classes})
        added, left_out = unmatched_names(wanted, present), unmatched_names(present, wanted)
        if added and left_out:
            raise UserError(
                f"the config has the classes {added}, which the training data lacks, "
                f"and {datasets[0].ann_file} has {left_out} instead"
            )
        if left_out:
            runner.logger.warning(f"Not training on the classes {left_out}")

    @staticmethod
    def _scored_datasets(loop: Any) -> list[VideoDetDataset]:
        datasets = list(_video_datasets(loop.dataloader.dataset))
        files = [Path(dataset.ann_file).resolve() for dataset in datasets]
        for metric in loop.evaluator.metrics:
            file = getattr(metric, "ann_file", None)
            if file and files and Path(file).resolve() not in files:
                raise UserError(f"the evaluator reads {file}, but the data loader reads {files[0]}")
        return datasets

    @staticmethod
    def _check_datasets(runner: Runner, datasets: list[VideoDetDataset]) -> None:
        model = _bare_model(runner)
        head: Any = getattr(getattr(model, "roi_head", model), "bbox_head", None)
        for dataset in datasets:
            classes, expected = dataset.metainfo["classes"], datasets[0].metainfo["classes"]
            if classes != expected:
                raise UserError(
                    f"{datasets[0].ann_file} is read with the classes {list(expected)} but "
                    f"{dataset.ann_file} with {list(classes)}: give both the same metainfo.classes"
                )
            if getattr(head, "num_classes", len(classes)) != len(classes):
                raise UserError(
                    f"the head has num_classes={head.num_classes}, but {dataset.ann_file} is read "
                    f"with {len(classes)}: {list(classes)}"
                )
            first = dataset.get_data_info(0)["img_path"]
            if not Path(first).is_file():
                raise UserError(f"{dataset.ann_file} names the frame {first}, which does not exist")

    def _check_checkpoint_classes(self, datasets: list[VideoDetDataset]) -> None:
        trained = checkpoint_classes(self._checkpoint or {}) or ()
        for dataset in datasets:
            classes = dataset.metainfo["classes"]
            renamed = synonyms(trained, classes)
            if trained and tuple(renamed.get(name, name) for name in trained) != classes:
                raise UserError(
                    f"the checkpoint was trained on the classes {list(trained)}, but "
                    f"{dataset.ann_file} is read with {list(classes)}"
                )


@HOOKS.register_module()
class FiniteLossHook(Hook):
    """Stop at a loss that is not finite, before the spoiled weights can be saved.

    In float16 an overflow now and then is normal, and the gradient scaler skips that step. The run
    then goes on, with the batch norm statistics from before the step. All ranks decide alike.

    Args:
        max_overflows: stop after this many skipped steps in a row.
    """

    priority = "VERY_HIGH"

    def __init__(self, max_overflows: int = 50) -> None:
        self.max_overflows, self._overflows = max_overflows, 0
        self._statistics: list[Tensor] = []
        self._backup: list[Tensor] = []

    def before_train(self, runner: Runner) -> None:
        scaler = getattr(runner.optim_wrapper, "loss_scaler", None)
        self._skips_overflows = scaler is not None and scaler.is_enabled()
        if self._skips_overflows:
            buffers = runner.model.named_buffers()
            self._statistics = [b for name, b in buffers if name.endswith(_RUNNING_STATISTICS)]
            self._backup = [buffer.clone() for buffer in self._statistics]

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        failed = ~torch.isfinite(outputs["loss"].detach())
        failed_ranks = failed.int()
        all_reduce(failed_ranks)
        if not failed_ranks:
            self._overflows = 0
            _copy_all(self._backup, self._statistics)
            return
        self._overflows += 1
        if self._skips_overflows and self._overflows < self.max_overflows:
            _copy_all(self._statistics, self._backup)
            runner.logger.warning(f"Skipped iteration {runner.iter + 1}: its loss overflowed")
            return
        reports = all_gather_object(_describe(runner, data_batch, outputs) if failed else None)
        advice = "A lower learning rate often helps"
        if self._skips_overflows:
            advice = f"That is {self._overflows} steps in a row. {advice}, or leave out --amp"
        raise UserError(f"{next(filter(None, reports))}. {advice}")


def _copy_all(targets: list[Tensor], sources: list[Tensor]) -> None:
    if targets:
        torch._foreach_copy_(targets, sources)


def _describe(runner: Runner, data_batch: Any, losses: dict[str, Tensor]) -> str:
    terms = [k for k, v in losses.items() if "loss" in k and not torch.isfinite(v)]
    samples = data_batch["data_samples"]
    if isinstance(samples[0], list | tuple):
        samples = [sample for clip in zip(*samples, strict=True) for sample in clip]
    paths = dict.fromkeys(str(sample.get("img_path")) for sample in samples)
    return (
        f"{', '.join(terms[1:] or terms)} stopped being finite at iteration {runner.iter + 1}, "
        f"on the frames {', '.join(paths)}"
    )

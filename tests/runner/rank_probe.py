"""Imported by configs in the distributed tests."""

import torch
from mmdet.registry import HOOKS, TRANSFORMS
from mmengine.dist import get_rank
from mmengine.hooks import Hook


@HOOKS.register_module()
class SaveEveryRank(Hook):
    def after_train(self, runner):
        torch.save(dict(runner.model.module.named_parameters()), f"rank{runner.rank}.pth")


@TRANSFORMS.register_module()
class EmptyOnRankOne:
    def __call__(self, clip):
        return [dict(frame, instances=[]) for frame in clip] if get_rank() == 1 else clip

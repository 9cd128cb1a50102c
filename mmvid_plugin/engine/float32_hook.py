"""Mixed-precision training for mmdet's own detectors."""

from mmdet.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ..compat.float32_heads import decode_in_float32


@HOOKS.register_module()
class Float32HeadsHook(Hook):
    """Lets mmdet's own detectors train with ``--amp``, by keeping their boxes in float32."""

    def before_train(self, runner: Runner) -> None:
        decode_in_float32(runner.model)

"""What mmengine's runner needs: checkpoint loading, hooks, the loop, and config set-up."""

import mmdet  # noqa: F401  # first, since it sets off registration, which imports these modules

from . import checkpoints
from .checkpoint_hook import AtomicCheckpointHook
from .freeze_hook import FreezeHook
from .hooks import FiniteLossHook, SetupCheckHook
from .memory_hook import ReferenceMemoryHook
from .runner import VideoRunner
from .train_loop import ResumableTrainLoop
from .visualization_hook import VideoVisualizationHook

__all__ = [
    "AtomicCheckpointHook",
    "FiniteLossHook",
    "FreezeHook",
    "ReferenceMemoryHook",
    "ResumableTrainLoop",
    "SetupCheckHook",
    "VideoRunner",
    "VideoVisualizationHook",
    "checkpoints",
]

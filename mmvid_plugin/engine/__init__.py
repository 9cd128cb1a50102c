"""What mmengine's runner needs: checkpoint loading, hooks, and configs set up for a data folder."""

from . import checkpoints
from .hooks import FiniteLossHook, SetupCheckHook
from .memory_hook import ReferenceMemoryHook

__all__ = ["FiniteLossHook", "ReferenceMemoryHook", "SetupCheckHook", "checkpoints"]

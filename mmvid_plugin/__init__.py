"""Video object detection for MMDetection 3.

Importing this package registers everything in mmdet's registries. If mmdet is not imported yet,
that waits until it is, so the converters and the evaluator start without torch.
"""

from importlib import import_module
from typing import Any

from wrapt import register_post_import_hook

from .compat import hub_timeout, mmcv_fallback, old_torch, telemetry

__version__ = "0.1.0"
__all__ = ["VideoInferencer", "config_path"]


def config_path(name: str) -> str:
    """The file of the shipped config ``name``, for the ``_base_`` of a config of your own."""
    return str(import_module(f"{__name__}.zoo.config_files").find_config(name).absolute())


def _register(_mmdet: object) -> None:
    import_module(f"{__name__}.compat.package_paths").install()
    video_head = ("models.video_head", "data.datasets.spaced_frames", "engine.candidate_store")
    for name in ("engine", "data.datasets", "models", "evaluation.metric", *video_head):
        import_module(f"{__name__}.{name}")


def __getattr__(name: str) -> Any:
    if name == "VideoInferencer":
        return import_module(f"{__name__}.video.inferencer").VideoInferencer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


mmcv_fallback.install()
telemetry.turn_off_telemetry()
register_post_import_hook(old_torch.hide_unusable_transformers, "torch")
register_post_import_hook(hub_timeout.limit_hub_timeout, "huggingface_hub.constants")
register_post_import_hook(_register, "mmdet")

"""MMTracking's SELSA R50-DC5, with random weights, beside mmdet 3.3.

pip install --no-deps --target DIR mmtrack==1.0.0rc1
"""

import importlib
import importlib.util
import sys
from pathlib import Path

from mmengine import Config, DefaultScope
from torch import nn

CONFIG = ".mim/configs/vid/selsa/selsa_faster-rcnn_r50-dc5_8xb1-7e_imagenetvid.py"


def build_selsa(folder: Path) -> nn.Module:
    """Its packages' ``__init__`` files refuse mmdet 3.3 and import every tracker; none runs."""
    sys.path.insert(0, str(folder))
    for package in ("mmtrack", "mmtrack.models", "mmtrack.models.vid", "mmtrack.utils"):
        sys.modules[package] = importlib.util.module_from_spec(importlib.util.find_spec(package))
    helpers = [importlib.import_module(f"mmtrack.utils.{name}") for name in ("typing", "misc")]

    def helper(name: str) -> object:
        for module in helpers:
            if hasattr(module, name):
                return getattr(module, name)
        raise AttributeError(name)

    sys.modules["mmtrack.utils"].__getattr__ = helper
    sys.modules["mmtrack.utils"].register_all_modules = lambda *_: None
    for part in ("vid.selsa", "roi_heads", "aggregators", "data_preprocessors"):
        importlib.import_module(f"mmtrack.models.{part}")

    DefaultScope.get_instance("mmtracking", scope_name="mmtrack")
    model = Config.fromfile(folder / "mmtrack" / CONFIG).model
    model.detector.backbone.init_cfg = None
    return importlib.import_module("mmtrack.registry").MODELS.build(model)

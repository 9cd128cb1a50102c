"""Lets mmengine find packages without two functions that no longer exist.

A config that inherits from ``mmdet::...`` needs ``pkg_resources``, which setuptools dropped. A
runner needs ``pkgutil.find_loader``, which Python 3.14 dropped.
"""

from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from mmengine.config import config
from mmengine.utils.dl_utils import misc


def install() -> None:
    config.is_installed = lambda package: find_spec(package) is not None
    config.get_installed_path = _installed_path
    misc.pkgutil = SimpleNamespace(find_loader=find_spec)


def _installed_path(package: str) -> str:
    spec: Any = find_spec(package)
    return str(Path(spec.origin).parent)

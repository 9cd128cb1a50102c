"""Other people's annotation formats, converted to a data folder of CocoVID files."""

from importlib import import_module
from types import ModuleType


def format_module(format: str) -> ModuleType:
    """The module with the format's ``read`` and, if mmvid can write the format, its ``write``."""
    return import_module(f".{'cocovid' if format == 'coco' else format}", __name__)

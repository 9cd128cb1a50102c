"""Keeping Python's garbage collector from slowing a command's start."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """For a block that may import torch and mmdet, which make a million objects that stay.

    The collector would search them again and again, during the import and at exit.
    """
    if "mmdet" in sys.modules or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()

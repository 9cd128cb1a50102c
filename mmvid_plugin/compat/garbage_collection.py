"""Keeping Python's garbage collector from slowing a command's start."""

import atexit
import gc
import os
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
        atexit.register(_hide_leak_reports)


def _hide_leak_reports() -> None:
    """Triton's C++ code would list the frozen objects as leaks, and freeing them takes seconds.

    So from here on, only Python's own messages reach the standard error stream.
    """
    sys.stderr.flush()
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)

"""Progress on standard error: a bar on a terminal, and elsewhere a line now and then."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

T = TypeVar("T")
SECONDS_BETWEEN_LINES = 10.0


def progress(
    items: Iterable[T], description: str, total: int | None = None, done: int = 0, bar: bool = True
) -> Iterable[T]:
    """Yield ``items``, and show how many are done.

    Args:
        done: how many of ``total`` were done before the first of ``items``.
        bar: False if other processes write to the same terminal.
    """
    if total is None and isinstance(items, Sized):
        total = done + len(items)
    if not (bar and sys.stderr.isatty() and threading.current_thread() is threading.main_thread()):
        return _with_lines(items, description, total, done)
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    left = total and max(total - done, 1)
    return track(items, escape(description), left, console=Console(stderr=True), transient=True)


def _with_lines(items: Iterable[T], description: str, total: int | None, done: int) -> Iterator[T]:
    start = last_line = time.monotonic()
    for count, item in enumerate(items, 1):
        yield item
        if (now := time.monotonic()) - last_line >= SECONDS_BETWEEN_LINES:
            last_line, reached = now, done + count
            share = f" of {total:,} ({reached / total:.0%})" if total and reached <= total else ""
            speed = f"{count / (now - start):,.1f} a second"
            print(f"{description}: {reached:,}{share}, {speed}", file=sys.stderr, flush=True)

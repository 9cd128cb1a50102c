"""Overlapping decoding and encoding with the model's work."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")
DEPTH = 4  # items in flight, which bounds the memory


def read_ahead(items: Iterable[T]) -> Iterator[T]:
    """Yield ``items`` while another thread produces the next few.

    An error in that thread is raised here, after the items that came before it.
    """
    iterator, end = iter(items), object()
    with ThreadPoolExecutor(1) as worker:
        pending: deque[Future] = deque(worker.submit(next, iterator, end) for _ in range(DEPTH))
        while (item := pending.popleft().result()) is not end:
            pending.append(worker.submit(next, iterator, end))
            yield item


def consume_behind(items: Iterable[T], function: Callable[[T], Any]) -> int:
    """Call ``function`` on each item, in order, in another thread. Returns how many there were."""
    count = 0
    with ThreadPoolExecutor(1) as worker:
        pending: deque[Future] = deque()
        for item in items:
            pending.append(worker.submit(function, item))
            count += 1
            if len(pending) > DEPTH:
                pending.popleft().result()
        for future in pending:
            future.result()
    return count

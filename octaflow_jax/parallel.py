"""Overlaps reading, computing and writing."""

import collections
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    """`map` on threads. Unlike `Executor.map`, it holds only `workers` items at a time."""
    if workers == 1:
        yield from map(function, items)
        return
    with futures.ThreadPoolExecutor(workers) as pool:
        pending: collections.deque[futures.Future[Result]] = collections.deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) == workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

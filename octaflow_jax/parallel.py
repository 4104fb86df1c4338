"""Spreads work over threads or processes.

This module imports no numerical library, so that a worker can limit their threads first.
"""

import collections
import multiprocessing
import os
import signal
import sys
import threading
import time
import types
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from multiprocessing import context
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

WORTH_SECONDS = 4.0  # Less work than this is done before processes would have started.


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


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`map` on all cores, in bounded memory, once the first items show that this will pay.

    The function and the items must be picklable.
    """
    least = float("inf")
    for done, item in enumerate(items, start=1):
        start = time.perf_counter()
        result = function(item)
        least = min(least, time.perf_counter() - start)  # The first call also pays for imports.
        yield result
        work = least * (len(items) - done)
        if done >= 2 and work > WORTH_SECONDS and cores() > 1:
            yield from _in_processes(function, items[done:], min(cores(), max(2, int(work))))
            return


def _in_processes(
    function: Callable[[Item], Result], items: Sequence[Item], workers: int
) -> Iterator[Result]:
    try:
        with process_pool(workers) as pool:
            yield from ordered_map(lambda x: pool.submit(function, x).result(), items, 3 * workers)
    except futures.BrokenExecutor as error:
        raise OSError("a worker process was killed, perhaps for lack of memory") from error


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def process_pool(workers: int) -> futures.ProcessPoolExecutor:
    """Its workers are fresh processes, as a fork of one that runs JAX can hang."""
    return futures.ProcessPoolExecutor(workers, _Context(), initializer=_set_up)


class _Process(context.SpawnProcess):
    def start(self) -> None:
        """Hides the caller's script, which would otherwise be run again in every worker."""
        main, sys.modules["__main__"] = sys.modules["__main__"], types.ModuleType("__main__")
        try:
            super().start()
        finally:
            sys.modules["__main__"] = main


class _Context(context.SpawnContext):
    Process = _Process


def _set_up() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent winds the run up.
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"))
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)

"""Runs a function over many items on all cores.

The workers are fresh interpreters that run this module. `multiprocessing` would either fork a
process in which JAX has threads, or import the user's script again in every worker.
"""

import collections
import contextlib
import os
import pickle
import queue
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

WORTH_SECONDS = 4.0  # Less work than this is done before the workers would have started.


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`map`, in order and in bounded memory. The function and the items must be picklable."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    least = float("inf")
    for done, item in enumerate(items, start=1):
        start = time.perf_counter()
        result = function(item)
        least = min(least, time.perf_counter() - start)  # The first call also pays for imports.
        yield result
        work = least * (len(items) - done)
        if cores > 1 and done >= 2 and work > WORTH_SECONDS:
            yield from in_processes(function, items[done:], min(cores, max(2, int(work))))
            return


def in_processes(
    function: Callable[[Item], Result], items: Sequence[Item], count: int
) -> Iterator[Result]:
    idle: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def call(item: Item) -> Result:
        worker = idle.get()
        try:
            pickle.dump((function, item), worker.stdin)
            worker.stdin.flush()
            result, error = pickle.load(worker.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError) as cause:
            raise OSError("a worker process stopped, perhaps for lack of memory") from cause
        finally:
            idle.put(worker)
        if error:
            raise error
        return result

    with contextlib.ExitStack() as stack:
        workers = [stack.enter_context(_start()) for _ in range(count)]
        pool = stack.enter_context(futures.ThreadPoolExecutor(count))
        stack.callback(pool.shutdown, cancel_futures=True)
        for worker in workers:
            idle.put(worker)
        pending: collections.deque[futures.Future[Result]] = collections.deque()
        for item in items:
            pending.append(pool.submit(call, item))
            if len(pending) >= 3 * count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _start() -> subprocess.Popen[bytes]:
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "octaflow_jax.datasets.workers"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | threads | {"PYTHONPATH": os.pathsep.join(p or "." for p in sys.path)},
        start_new_session=True,  # Ctrl-C is for the parent; a worker ends with its input.
    )


def _serve() -> None:
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            function, item = pickle.load(sys.stdin.buffer)
            try:
                reply: tuple[Any, Exception | None] = function(item), None
            except Exception as error:
                reply = None, error
            pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()


if __name__ == "__main__":
    _serve()

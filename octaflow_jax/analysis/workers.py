"""A pool of processes for the measures, whose many small NumPy calls do not run well on threads.

This module imports no numerical library, so that a worker can limit their threads first.
"""

import multiprocessing
import os
import signal
import sys
import threading
import types
from concurrent import futures
from multiprocessing import context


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

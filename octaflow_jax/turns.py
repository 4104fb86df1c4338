"""Reads scans for several threads so that only one mosaic is in memory at a time."""

import contextlib
import threading
from collections.abc import Iterator

from octaflow_jax import io

MOSAIC_PIXELS = 4_000_000


class ScanReader:
    """One file is read at a time, and a mosaic keeps the turn until its `with` block ends."""

    def __init__(self, options: io.ReadOptions | None) -> None:
        self._options, self._lock = options, threading.Lock()

    @contextlib.contextmanager
    def read(self, path: io.PathLike) -> Iterator[io.Scan]:
        with contextlib.ExitStack() as turn:
            turn.enter_context(self._lock)
            scan = io.read_scan(path, self._options)
            if not is_mosaic(scan):
                turn.close()
            yield scan


def is_mosaic(scan: io.Scan) -> bool:
    return scan.shape[0] * scan.shape[1] > MOSAIC_PIXELS

"""Times contenders in turn, each in a process of its own so that its peak memory is its own."""

import dataclasses
import multiprocessing
import os
import pathlib
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

AT_ONCE = 5
"""More would fill an 80 GB card with the compiler's trials."""


class Workload(NamedTuple):
    """`run` does the work once and waits for it; `peak_bytes` tells the most memory used so far."""

    run: Callable[[], object]
    peak_bytes: Callable[[], int]
    compile_seconds: float | None = None


@dataclasses.dataclass(frozen=True)
class Contest:
    """Contenders that do the same work, by name. Ratios are to the first, which is ours."""

    title: str
    contenders: Mapping[str, Callable[[], Workload]]


def hold(contests: Sequence[Contest], rounds: int, patience: float) -> Iterator[dict[str, Any]]:
    """Yields a row for each contender. One that is silent for `patience` seconds is given up.

    With eight cores or more, `AT_ONCE` contests compile side by side before they are timed.
    """
    together = len(os.sched_getaffinity(0)) >= 8
    size = AT_ONCE if together else 1
    for batch in (contests[i : i + size] for i in range(0, len(contests), size)):
        started: list[dict[str, _Contender]] = []
        for contest in batch:
            started.append({})
            for name, make in contest.contenders.items():
                started[-1][name] = _Contender(make, patience)
                if not together:
                    started[-1][name].wait()
        for contenders in started:
            for contender in contenders.values():
                contender.wait()
        for contest, contenders in zip(batch, started, strict=True):
            for _ in range(rounds + 1):  # The first round warms up.
                for contender in contenders.values():
                    contender.turn()
            rows = [contender.finish() for contender in contenders.values()]
            for name, row in zip(contenders, rows, strict=True):
                if row is not rows[0] and "seconds" in row and "seconds" in rows[0]:
                    row["ratio"] = row["seconds"] / rows[0]["seconds"]
                yield {"work": contest.title, "by": name, **row}


class _Contender:
    def __init__(self, make: Callable[[], Workload], patience: float) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(make, theirs))
        self._process.start()
        theirs.close()
        self._patience, self._asked = patience, time.monotonic()
        self._row: dict[str, Any] = {}
        self._times: list[float] = []

    def wait(self) -> None:
        """Waits for the answer that is due, if there is one."""
        if not self._asked:
            return
        left, self._asked = self._asked + self._patience - time.monotonic(), 0.0
        try:
            late = {"failed": f"no result in {self._patience:.0f} s"}
            self._row |= self._pipe.recv() if self._pipe.poll(max(left, 0)) else late
        except EOFError:
            self._row["failed"] = "its process ended"
        if "failed" in self._row:
            self._process.kill()

    def turn(self) -> None:
        if "failed" not in self._row:
            self._pipe.send(True)
            self._asked = time.monotonic()
            self.wait()
            self._times.append(self._row.pop("seconds", 0.0))

    def finish(self) -> dict[str, Any]:
        self._process.kill()
        self._process.join()
        if "failed" in self._row:
            return {"failed": self._row["failed"]}
        return self._row | {"seconds": statistics.median(self._times[1:])}


def _serve(make: Callable[[], Workload], pipe: Connection) -> None:
    try:
        workload = make()
        pipe.send({"compile_seconds": workload.compile_seconds})
        while pipe.recv():
            # Quick work is repeated, so that waking the process does not count.
            start, times = time.perf_counter(), []
            while time.perf_counter() - start < 0.2:
                before = time.perf_counter()
                workload.run()
                times.append(time.perf_counter() - before)
            pipe.send({"seconds": statistics.median(times), "peak_gb": workload.peak_bytes() / 1e9})
    except Exception as error:
        pipe.send({"failed": repr(error)[:200]})


def host_peak_bytes() -> int:
    """This process's peak resident memory, on Linux."""
    status = pathlib.Path("/proc/self/status").read_text()
    return 1024 * int(status.split("VmHWM:")[1].split()[0])

"""Lets a run save before it obeys SIGTERM or Ctrl-C."""

import signal
import threading
from typing import Any, Self


class Interruption:
    """Notes the first signal instead of acting on it; a second one acts at once."""

    def __init__(self) -> None:
        self.signal: int | None = None
        self._before: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._before = {
                n: signal.signal(n, self._note) for n in (signal.SIGTERM, signal.SIGINT)
            }
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler or signal.SIG_DFL)

    def _note(self, number: int, _: object) -> None:
        self.signal = number
        self.__exit__()

    def exception(self) -> BaseException:
        """What ends the process as the signal would have."""
        if self.signal == signal.SIGINT:
            return KeyboardInterrupt()
        return SystemExit(128 + signal.SIGTERM)

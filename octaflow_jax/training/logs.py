"""What a run shows while it lasts: a progress bar, JSON lines and TensorBoard summaries."""

import json
import pathlib
import sys
from collections.abc import Mapping, Sequence
from typing import Self

import matplotlib
import numpy as np
import tqdm

from octaflow_jax import io
from octaflow_jax.tasks.task import Panel
from octaflow_jax.training import devices


class Logs:
    """Written by the first host only. On resuming, entries after the checkpoint are dropped."""

    def __init__(self, folder: pathlib.Path, start: int, steps: int) -> None:
        self._path, self._active = folder / "log.jsonl", devices.is_first_host()
        earlier = self._path.read_text().splitlines() if start and self._path.exists() else []
        self._lines = [line for line in earlier if json.loads(line)["step"] <= start]
        hidden = None if self._active else True
        self._bar = tqdm.tqdm(initial=start, total=steps, unit="step", disable=hidden)
        self._board = None
        try:  # A clone that is run uninstalled may lack it.
            import tensorboardX
        except ImportError:
            self.say("tensorboardX is not installed, so only log.jsonl is written")
        else:
            self._board = tensorboardX.SummaryWriter(
                str(folder / "tensorboard"),
                purge_step=start + 1 if start else 0,
                write_to_disk=self._active,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()
        if self._board:
            self._board.close()

    def say(self, message: str) -> None:
        if self._active:
            self._bar.write(message, file=sys.stderr)

    def advance(self, loss: float) -> None:
        self._bar.set_postfix_str(f"loss {loss:.4g}", refresh=False)
        self._bar.update()

    def training(self, step: int, values: Mapping[str, float]) -> None:
        self._record("train", step, values)
        if self._bar.disable:
            self.say(
                f"step {step}/{self._bar.total}: loss {values['loss']:.4g}, "
                f"{values['steps_per_second']:.3g} steps/s, {values['input_wait']:.0%} input wait"
            )

    def validation(self, step: int, scores: Mapping[str, float], panels: Sequence[Panel]) -> None:
        self._record("validation", step, scores)
        shown = [f"{name} {value:.4g}" for name, value in scores.items() if "/" not in name]
        self.say(f"step {step} validation: {', '.join(shown)}")
        if self._board:
            for panel in panels:
                self._board.add_image(panel.title, _coloured(panel), step, dataformats="HWC")

    def _record(self, split: str, step: int, values: Mapping[str, float]) -> None:
        if self._active:
            self._lines.append(json.dumps({"step": step, "split": split, **values}))
            io.write_text(self._path, "\n".join(self._lines) + "\n")  # Cloud storage cannot append.
        if self._board:
            for name, value in values.items():
                self._board.add_scalar(f"{split}/{name}", value, step)


def _coloured(panel: Panel) -> np.ndarray:
    if panel.values.ndim == 3:
        return panel.values
    low, high = panel.limits
    shares = (np.asarray(panel.values, np.float32) - low) / (high - low)
    return matplotlib.colormaps[panel.colours](shares, bytes=True)[..., :3]

"""Orbax checkpoints of host arrays, so that any layout of devices can restore them."""

import logging
import pathlib
from typing import Any, Self

import orbax.checkpoint as ocp
from etils import epath

from octaflow_jax.errors import InputError
from octaflow_jax.io.paths import resolved


class Checkpoints:
    """Saves in the background. A checkpoint exists whole or not at all."""

    def __init__(self, folder: pathlib.Path) -> None:
        logging.getLogger("absl").setLevel(logging.ERROR)
        self.folder = epath.Path(resolved(folder))
        options = ocp.CheckpointManagerOptions(max_to_keep=2, cleanup_tmp_directories=True)
        self._manager = ocp.CheckpointManager(self.folder, options=options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._manager.close()

    @property
    def step(self) -> int:
        """That of the newest checkpoint, or 0."""
        return self._manager.latest_step() or 0

    def save(self, step: int, tree: Any) -> None:
        self._manager.save(step, args=ocp.args.StandardSave(tree), force=True)

    def restore(self, like: Any) -> Any:
        try:
            return self._manager.restore(self.step, args=ocp.args.StandardRestore(like))
        except Exception as error:  # TensorStore's faults arrive as plain exceptions.
            raise InputError(
                f"{self.folder / str(self.step)} is damaged; remove it to resume from the "
                f"checkpoint before ({str(error).splitlines()[0][:120]})"
            ) from error

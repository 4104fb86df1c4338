"""Runs a network on whichever local device is free."""

import functools
import queue
from typing import Any

import jax
import numpy as np

from octaflow_jax.inference import compilation
from octaflow_jax.models.layers import DERIVED
from octaflow_jax.models.network import Network, Outputs

Variables = dict[str, Any]


@functools.partial(jax.jit, static_argnums=0)
def _forward(network: Network, variables: Variables, tile: jax.Array) -> tuple[Outputs, Variables]:
    """The maps of one tile, and the `DERIVED` collection if `variables` lack it."""
    lacking = [] if DERIVED in variables else [DERIVED]
    outputs: Any
    outputs, derived = network.apply(variables, tile[None], mutable=lacking)
    return {name: outputs[name][0] for name in network.maps}, derived


@functools.partial(jax.jit, static_argnums=0)
def _derive(network: Network, variables: Variables, tile: jax.Array) -> Variables:
    return _forward(network, variables, tile)[1]


@functools.cache
def _compiled_forward() -> Any:
    return jax.jit(_forward, static_argnums=0, compiler_options=compilation.options())


class Runner:
    """Call it from several threads to keep several devices busy.

    Each tile is run alone, so that its result cannot depend on what else is in the run.
    """

    def __init__(self, network: Network, variables: Variables) -> None:
        self._network, self._variables = network, variables
        self._placed: dict[jax.Device, Variables] = {}
        self._free: queue.LifoQueue[jax.Device] = queue.LifoQueue()
        for device in reversed(jax.local_devices()):
            self._free.put(device)

    def __call__(self, tile: np.ndarray) -> dict[str, np.ndarray]:
        device = self._free.get()
        try:
            if device not in self._placed:
                self._placed[device] = self._place(device, tile)
            return jax.device_get(_compiled_forward()(self._network, self._placed[device], tile)[0])
        finally:
            self._free.put(device)

    def _place(self, device: jax.Device, tile: np.ndarray) -> Variables:
        variables = jax.device_put(self._variables, device)
        # Where nothing is derived, the prediction reuses this trace.
        if _forward.eval_shape(self._network, variables, tile)[1]:
            variables |= _derive(self._network, variables, tile)
        return variables

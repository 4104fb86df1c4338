"""Runs a network on whichever local device is free."""

import functools
import queue
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from octaflow_jax.inference import compilation
from octaflow_jax.models.layers import DERIVED
from octaflow_jax.models.network import Network, Outputs

Variables = dict[str, Any]


def forward(network: Network, variables: Variables, tile: jax.Array) -> tuple[Outputs, Variables]:
    """The maps of one tile, and the `DERIVED` collection if `variables` lack it."""
    lacking = [] if DERIVED in variables else [DERIVED]
    outputs: Any
    outputs, derived = network.apply(variables, tile[None], mutable=lacking)
    return {name: outputs[name][0] for name in network.maps}, dict(derived)


class Runner:
    """Call it from several threads to keep several devices busy.

    Each tile is run alone, so that its result cannot depend on what else is in the run.
    """

    def __init__(self, network: Network, variables: Variables) -> None:
        self._network, self._variables = network, variables
        self._placed: dict[jax.Device, Variables] = {}
        self._by_shape: dict[tuple[int, ...], Callable[..., Any]] = {}
        self._free: queue.LifoQueue[jax.Device] = queue.LifoQueue()
        for device in reversed(jax.local_devices()):
            self._free.put(device)

    def __call__(self, tile: np.ndarray) -> dict[str, np.ndarray]:
        device = self._free.get()
        try:
            if device not in self._placed:
                self._placed[device] = self._place(device, tile)
            variables = self._placed[device]
            if tile.shape not in self._by_shape:
                call = self._trace(variables, tile).call
                options = compilation.options(large_maps=self._network.large_maps)
                self._by_shape[tile.shape] = jax.jit(call, compiler_options=options)
            return jax.device_get(self._by_shape[tile.shape](variables, tile)[0])
        finally:
            self._free.put(device)

    def _trace(self, variables: Variables, tile: np.ndarray) -> jax.export.Exported:
        function = functools.partial(forward, self._network)
        return compilation.traced(function, repr(self._network), variables, tile)

    def _place(self, device: jax.Device, tile: np.ndarray) -> Variables:
        variables = jax.device_put(self._variables, device)
        exported = self._trace(variables, tile)
        if len(exported.out_avals) > len(self._network.maps):
            variables |= jax.jit(lambda *arguments: exported.call(*arguments)[1])(variables, tile)
        return variables

"""The networks, as Flax Linen modules, by name."""

import importlib
from typing import Any

from octaflow_jax.errors import InputError
from octaflow_jax.models.network import Network

NETWORKS = {
    "octaflow": "OctaFlow",
    "newcrfs": "NeWCRFs",
    "compact": "Compact",
    "octanet": "OctaNet",
    "faznet": "FazNet",
}
"""Each network's module in this package, and its class."""


def build(name: str, **options: Any) -> Network:
    """The network `name` with the given fields; lists, as JSON gives them, become tuples."""
    if name not in NETWORKS:
        raise InputError(f"no network {name!r}; choose from {', '.join(NETWORKS)}")
    network = getattr(importlib.import_module(f"{__name__}.{name}"), NETWORKS[name])
    return network(**{k: tuple(v) if isinstance(v, list) else v for k, v in options.items()})

"""The networks, as Flax Linen modules, by name."""

from typing import Any

from octaflow_jax import registry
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
    return registry.build("network", __name__, NETWORKS, name, options)

"""One device, several, or several hosts: joining them, and spreading work over them."""

from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from octaflow_jax.errors import InputError
from octaflow_jax.models.network import DEVICE_AXIS


def join_hosts(coordinator: str = "", processes: int = 1, process: int = 0) -> None:
    """Makes this process one of several that run the same training. Call it before using JAX.

    Args:
        coordinator: HOST:PORT of process 0, which listens on that address only. If empty, all
            three values are asked of the TPU slice or cluster scheduler.
        processes: How many there are.
        process: This one's number, from 0.
    """
    if not coordinator:
        try:
            jax.distributed.initialize()
        except ValueError as error:
            raise InputError(
                f"found no TPU slice or cluster; give --coordinator ({error})"
            ) from None
    elif not 0 <= process < processes:
        raise InputError(f"process {process} is not one of {processes}, counted from 0")
    else:
        jax.distributed.initialize(
            coordinator,
            processes,
            process,
            cluster_detection_method="deactivate",
            coordinator_bind_address=coordinator,
        )


def is_first_host() -> bool:
    """Whether this is the process that writes files and messages."""
    return jax.process_index() == 0


def wait_for_hosts(name: str) -> None:
    if jax.process_count() > 1:
        multihost_utils.sync_global_devices(name)


def check_batch_size(size: int) -> None:
    devices = jax.device_count()
    if size % devices:
        below = size // devices * devices
        sizes = " or ".join(str(n) for n in (below, below + devices) if n)
        raise InputError(
            f"a batch of {size} does not divide over {devices} devices; "
            f"use --batch_size {sizes}, or another multiple of {devices}"
        )


def local_positions(size: int) -> range:
    """This host's part of a global batch of `size`."""
    share = size // jax.process_count()
    return range(jax.process_index() * share, (jax.process_index() + 1) * share)


def stack(examples: list[Any]) -> Any:
    """This host's examples as arrays [local devices, examples a device, ...]."""
    devices = jax.local_device_count()
    return jax.tree.map(
        lambda *parts: np.stack(parts).reshape(devices, -1, *np.shape(parts[0])), *examples
    )


def replicate(tree: Any) -> Any:
    """Copies host arrays to every local device, laid out as the steps return them."""
    mesh = jax.sharding.Mesh(np.array(jax.local_devices()), (DEVICE_AXIS,))
    everywhere = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec())
    return jax.device_put(tree, everywhere, may_alias=False)

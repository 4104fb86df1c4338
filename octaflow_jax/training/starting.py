"""The weights that a run starts from: fresh ones, an ImageNet encoder, or an earlier model's."""

import functools

import jax
import numpy as np

from octaflow_jax import models
from octaflow_jax.errors import InputError
from octaflow_jax.inference import pretrained
from octaflow_jax.models.network import Network
from octaflow_jax.training.config import Config
from octaflow_jax.training.steps import Tree, flat, lies_in, merged, without


def build_network(config: Config) -> Network:
    known = models.build(config.network).options
    for name in config.options.keys() - known:
        raise InputError(f"{config.network} has no option {name!r}; choose from {', '.join(known)}")
    return models.build(
        config.network, **config.options, dtype=config.precision, remat=config.remat
    )


def starting_variables(
    config: Config, network: Network, shape: tuple[int, ...], earlier: Tree | None
) -> Tree:
    """Variables for images of `shape`. Those that `earlier` lacks are drawn from the seed."""
    multiple = network.geometry.multiple
    if shape[0] % multiple or shape[1] % multiple:
        raise InputError(f"task.crop must be a multiple of {multiple} for {config.network}")
    key = jax.random.key(config.seed, impl="rbg")  # It compiles in half the time of the default.
    variables = _fresh.eval_shape(network, shape, key)
    wanted = flat(variables)
    given = flat(earlier or (_encoder(config) if config.encoder else {}))
    for path, tensor in given.items():
        if path not in wanted or wanted[path].shape != tensor.shape:
            raise InputError(
                f"{config.init or config.encoder} does not fit {config.network} with options "
                f"{dict(config.options)}: {path} is {tensor.shape} there, and here "
                f"{wanted[path].shape if path in wanted else 'absent'}"
            )
    for part in config.frozen:
        if not any(lies_in(path, f"params/{part}") for path in wanted):
            raise InputError(
                f"cannot freeze {part!r}; choose from {', '.join(variables['params'])}"
            )
    if not without(variables["params"], config.frozen):
        raise InputError(f"frozen is {config.frozen}, which leaves nothing to train")
    if len(given) < len(wanted):
        variables = _fresh(network, shape, key)
    return jax.device_get(merged(variables, given))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _fresh(network: Network, shape: tuple[int, ...], key: jax.Array) -> Tree:
    images = np.zeros((1, *shape), np.float32)
    return dict(network.init(key, images, mutable=["params", "batch_stats"]))


def _encoder(config: Config) -> Tree:
    if config.network in ("octaflow", "newcrfs"):
        sizes = {k: v for k, v in config.options.items() if k in ("width", "depths")}
        return {"params": pretrained.swin_encoder(config.encoder, **sizes)}
    if config.network == "faznet":
        return {"params": pretrained.resnet_trunk(config.encoder, **config.options)}
    raise InputError(f"{config.network} has no ImageNet encoder; leave `encoder` empty")

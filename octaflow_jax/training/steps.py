"""The train and eval steps, mapped over all devices of all hosts.

Their results do not depend on how a batch is spread: random keys belong to examples, and the loss
is a function of sums over the global batch.
"""

import dataclasses
import fnmatch
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import traverse_util

from octaflow_jax.inference.compilation import Tuned
from octaflow_jax.models.network import DEVICE_AXIS, Network
from octaflow_jax.tasks.task import Arrays, Task
from octaflow_jax.training.config import Optimizer
from octaflow_jax.training.optimizer import transformation

Tree = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Learner:
    """All that is compiled into the steps.

    Their state is a dict of `variables` (`params`, and `batch_stats` if there are any), the
    `optimizer`'s state and, with weight averaging, the `average` of the variables.
    """

    network: Network
    task: Task
    optimizer: Optimizer
    frozen: tuple[str, ...] = ()

    def initial_state(self, variables: Tree) -> Tree:
        """The state as host arrays."""
        params = self.trainable(variables["params"])
        shapes = jax.eval_shape(transformation(self.optimizer).init, params)
        moments = jax.tree.map(lambda like: np.zeros(like.shape, like.dtype), shapes)
        state = {"variables": variables, "optimizer": moments}
        return state | ({"average": variables} if self.optimizer.average else {})

    def trainable(self, tree: Tree) -> Tree:
        return without(tree, self.frozen)

    def gradients(
        self, variables: Tree, batch: Arrays, key: jax.Array
    ) -> tuple[Arrays, Tree, Tree]:
        """The global batch's loss terms, their total's gradients, and the new batch statistics."""
        count = len(batch["image"])
        positions = jax.lax.axis_index(DEVICE_AXIS) * count + jnp.arange(count)
        keys = jax.vmap(lambda i: jax.random.split(jax.random.fold_in(key, i)))(positions)
        batch = jax.vmap(self.task.augment)(keys[:, 0], batch)

        def local_sums(params: Tree) -> tuple[Arrays, Tree]:
            outputs, changed = self.network.apply(
                merged(variables, {"params": params}),
                batch["image"].astype(jnp.float32),
                train=True,
                keys=keys[:, 1],
                mutable=["batch_stats"],
            )
            sums = self.task.loss_sums(outputs, batch)
            sums = jax.tree.map(lambda value: jnp.asarray(value, jnp.float32), sums)
            return sums, {name: self.trainable(tree) for name, tree in changed.items()}

        def total(sums: Arrays) -> tuple[jax.Array, Arrays]:
            terms = self.task.loss(sums)
            loss = sum(terms.values(), jnp.zeros(()))
            return loss, {f"loss_{name}": term for name, term in terms.items()} | {"loss": loss}

        # The chain rule is applied by hand around the sum over devices: differentiating through it
        # would count every device's copy of the loss.
        params = self.trainable(variables["params"])
        sums, pull_back, statistics = jax.vjp(local_sums, params, has_aux=True)
        slopes, terms = jax.grad(total, has_aux=True)(jax.lax.psum(sums, DEVICE_AXIS))
        [gradients] = pull_back(slopes)
        if jax.lax.axis_size(DEVICE_AXIS) > 1:  # XLA would copy them all for one device too.
            gradients = jax.lax.psum(gradients, DEVICE_AXIS)
        return terms, gradients, statistics

    def train_step(
        self, state: Tree, batch: Arrays, stop: jax.Array, clock: jax.Array, rate: jax.Array
    ) -> tuple[Tree, Arrays]:
        """One update. `clock` is (seed, step); every host learns if any wants to `stop`."""
        seed, step = clock
        key = jax.random.fold_in(jax.random.key(seed), step)
        terms, gradients, statistics = self.gradients(state["variables"], batch, key)

        params = self.trainable(state["variables"]["params"])
        updates, moments = transformation(self.optimizer).update(
            gradients, state["optimizer"], params
        )
        params = jax.tree.map(lambda value, update: value - rate * update, params, updates)
        changed = {"params": params, **statistics}
        new = {"variables": merged(state["variables"], changed), "optimizer": moments}
        if self.optimizer.average:
            share = 1 - jnp.minimum(self.optimizer.average, (step + 1) / (step + 10))
            new["average"] = jax.tree.map(
                lambda mean, value: mean + share * (value - mean),
                state["average"],
                new["variables"],
            )
        norm = optax.tree.norm(gradients)
        return new, terms | {"gradient_norm": norm, "stop": jax.lax.psum(stop, DEVICE_AXIS)}

    def eval_step(
        self, variables: Tree, batch: Arrays, members: jax.Array
    ) -> tuple[Arrays, Arrays]:
        """Each metric's (sum, count) for each data set [2, S], and the first image's maps.

        `members` [B, S] marks each image's data set. It is zero for those that only fill the batch.
        """
        images = batch["image"].astype(jnp.float32)
        network: Callable = functools.partial(self.network.apply, variables)
        maps = self.task.infer(network, images)
        totals = {}
        for name, values in jax.vmap(self.task.scores)(maps, batch).items():
            counted = members & ~jnp.isnan(values)[:, None]
            sums = jnp.where(counted, values[:, None], 0).sum(0)
            totals[name] = jnp.stack([sums, counted.sum(0)])
        first = {name: maps[name][0] for name in self.network.maps if name in maps}
        return jax.lax.psum(totals, DEVICE_AXIS), first


@functools.lru_cache(maxsize=4)
def mapped_steps(learner: Learner) -> tuple[Tuned, Tuned]:
    """The pmapped train and eval steps. Runs that differ in seed or data share them."""
    train = jax.pmap(
        learner.train_step,
        DEVICE_AXIS,
        in_axes=(None, 0, 0, None, None),
        out_axes=None,
        donate_argnums=0,
    )
    evaluate = jax.pmap(learner.eval_step, DEVICE_AXIS, in_axes=(None, 0, 0), out_axes=(None, 0))
    return Tuned(train), Tuned(evaluate)


def flat(tree: Tree) -> Tree:
    """The tensors of a tree by their paths, such as `params/encoder/norm/scale`."""
    return traverse_util.flatten_dict(tree, sep="/")


def lies_in(path: str, part: str) -> bool:
    """Whether a tensor belongs to a part of the network, in whose path `*` is any text."""
    return fnmatch.fnmatchcase(f"{path}/", f"{part}/*")


def without(tree: Tree, parts: tuple[str, ...]) -> Tree:
    """A collection of variables without these parts of the network."""
    kept = {k: v for k, v in flat(tree).items() if not any(lies_in(k, part) for part in parts)}
    return traverse_util.unflatten_dict(kept, sep="/")


def merged(tree: Tree, changes: Tree) -> Tree:
    """`tree` with the tensors of `changes` in place of its own."""
    return traverse_util.unflatten_dict(flat(tree) | flat(changes), sep="/")

"""The one training loop."""

import collections
import dataclasses
import math
import pathlib
import time
from collections.abc import Callable, Mapping

import jax
import numpy as np

from octaflow_jax.errors import InputError
from octaflow_jax.parallel import ordered_map
from octaflow_jax.tasks.task import Arrays
from octaflow_jax.training import devices
from octaflow_jax.training.batches import Batches, Prepared, Source
from octaflow_jax.training.checkpoints import Checkpoints
from octaflow_jax.training.config import Config
from octaflow_jax.training.interruption import Interruption
from octaflow_jax.training.logs import Logs
from octaflow_jax.training.optimizer import learning_rate
from octaflow_jax.training.starting import build_network, starting_variables
from octaflow_jax.training.steps import Learner, Tree, mapped_steps
from octaflow_jax.training.validation import Validation, merit

BATCHES_AHEAD = 6
STEPS_AHEAD = 2
"""Results are read this many steps late, so that the devices never wait for the host."""
LOG_ENTRIES = 50


@dataclasses.dataclass
class Selected:
    """The best weights so far, the step that made them, and their validation merit."""

    variables: Tree
    step: int = 0
    merit: float = -math.inf


class Run:
    """One stage of training. Making it checks the config; nothing is written before `train`."""

    def __init__(
        self,
        config: Config,
        train: Mapping[str, Source],
        validation: Mapping[str, Source],
        earlier: Tree | None = None,
    ) -> None:
        self.config, task, size = config, config.task, config.batch_size
        devices.check_batch_size(size)
        self.batches = Batches(Prepared(task, train), config.weights, size, config.seed)
        self.steps = config.steps or math.ceil(config.epochs * self.batches.epoch / size)
        network = build_network(config)
        self.learner = Learner(network, task, config.optimizer, config.frozen)
        self.train_step, self.eval_step = mapped_steps(self.learner)
        pixels = math.prod(task.crop) * size // jax.device_count()
        self.validation = Validation(Prepared(task, validation), network.geometry, pixels)
        if config.select != "last" and not self.validation.by_shape:
            raise InputError("there is no validation split to select on; add --set select=last")

        example = jax.eval_shape(task.augment, jax.random.key(0), self.batches.example(0))
        variables = starting_variables(config, network, example["image"].shape, earlier)
        self.state = self.learner.initial_state(variables)
        self.selected = Selected(variables)
        if config.select != "last":  # A mistyped metric shows now, not after hours.
            merit(config.select, self.validation(self.eval_step, devices.replicate(variables))[0])

    def train(self, folder: pathlib.Path, export: Callable[[Selected], None]) -> Selected:
        """Trains from the newest checkpoint in `folder`, calling `export` with each new one."""
        with Checkpoints(folder / "checkpoints") as checkpoints:
            start = checkpoints.step
            if start:
                self._restore(checkpoints)
                export(self.selected)
            if start < self.steps:
                self.state = devices.replicate(self.state)
                with Logs(folder, start, self.steps) as logs, Interruption() as interruption:
                    if start:
                        logs.say(f"Resuming {folder} from step {start}")
                    self._loop(checkpoints, logs, interruption, export)
                if interruption.signal is not None:  # It came during the last save.
                    raise interruption.exception()
        return self.selected

    def _loop(
        self,
        checkpoints: Checkpoints,
        logs: Logs,
        interruption: Interruption,
        export: Callable[[Selected], None],
    ) -> None:
        config, numbers = self.config, range(checkpoints.step, self.steps)
        batches = ordered_map(self.batches, numbers, BATCHES_AHEAD)
        pending: collections.deque[Arrays] = collections.deque()
        results: list[Arrays] = []
        seconds = waited = 0.0
        for step in range(numbers.start + 1, self.steps + 1):
            asked = time.perf_counter()
            batch = next(batches)
            waited += time.perf_counter() - asked

            epoch = self.batches.epoch / config.batch_size
            rate = learning_rate(config.optimizer, step - 1, self.steps, epoch)
            stop = np.full(jax.local_device_count(), interruption.signal is not None, np.float32)
            clock = np.array([config.seed, step - 1], np.int32)
            self.state, result = self.train_step(self.state, batch, stop, clock, np.float32(rate))
            pending.append(result)

            log, validate, save = (
                step * times // self.steps > (step - 1) * times // self.steps or step == self.steps
                for times in (LOG_ENTRIES, config.validations, config.checkpoints)
            )
            # Several hosts must stop at the same step, so they act only on what a step returns.
            stopping = jax.process_count() == 1 and interruption.signal is not None
            while len(pending) > (0 if log or validate or save or stopping else STEPS_AHEAD):
                result = {k: float(v) for k, v in jax.device_get(pending.popleft()).items()}
                if not math.isfinite(result["loss"] + result["gradient_norm"]):
                    raise _divergence(step - len(pending), checkpoints)
                stopping |= result.pop("stop") > 0
                results.append(result)
                logs.advance(result["loss"])
            seconds += time.perf_counter() - asked

            if log:
                means = {k: float(np.mean([each[k] for each in results])) for k in results[0]}
                pace = {"steps_per_second": len(results) / seconds, "input_wait": waited / seconds}
                logs.training(step, means | {"rate": rate} | pace)
                results, seconds, waited = [], 0.0, 0.0
            if validate and self.validation.by_shape:
                self._select(step, logs)
            if save or stopping:
                self._save(step, checkpoints)
                export(self.selected)
            if stopping:
                logs.say(f"Saving step {step} and stopping; the same command resumes")
                raise interruption.exception()

    def _weights(self) -> Tree:
        return self.state["average" if self.config.optimizer.average else "variables"]

    def _select(self, step: int, logs: Logs) -> None:
        scores, panels = self.validation(self.eval_step, self._weights())
        logs.validation(step, scores, panels)
        if self.config.select != "last" and step >= self.config.select_after * self.steps:
            value = merit(self.config.select, scores) if scores else -math.inf
            if value > self.selected.merit:
                self.selected = Selected(jax.device_get(self._weights()), step, value)

    def _save(self, step: int, checkpoints: Checkpoints) -> None:
        state = jax.device_get(self.state)
        if not all(np.isfinite(tensor).all() for tensor in jax.tree.leaves(state)):
            raise _divergence(step, checkpoints)
        if self.selected.merit == -math.inf:
            self.selected = Selected(jax.device_get(self._weights()), step)
        checkpoints.save(step, {"state": state, "selected": vars(self.selected)})

    def _restore(self, checkpoints: Checkpoints) -> None:
        saved = checkpoints.restore({"state": self.state, "selected": vars(self.selected)})
        self.state, self.selected = saved["state"], Selected(**saved["selected"])


def _divergence(step: int, checkpoints: Checkpoints) -> InputError:
    kept = (
        f"the checkpoint of step {checkpoints.step} is kept"
        if checkpoints.step
        else "no checkpoint"
    )
    return InputError(
        f"training diverged at step {step} ({kept}); in a new --workdir, lower optimizer.rate "
        "or set optimizer.clip"
    )

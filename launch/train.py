"""usage: octaflow train --config NAME --workdir DIR [--data DIR] [--init MODEL] [--steps N]

Trains a model, or runs an experiment. The same command resumes a run that was stopped. The workdir
can then be given as --model. Flags may also come from a file, one a line, with --flagfile=FILE.

Configs:
"""

import json
from typing import Any

from absl import flags

import octaflow_jax
from octaflow_jax.launch import configs, data_flags, setting_flags

__doc__ += "".join(f"  {name:<22}{summary}\n" for name, (_, summary) in configs.CONFIGS.items())

FIELDS = "init", "steps", "batch_size", "seed", "precision", "remat"
REAL_KINDS = {"synthetic_cortex": "pairs", "synthetic_retina": "masks"}

FLAGS = flags.FlagValues()
flags.DEFINE_string("config", None, "A name from the list above.", FLAGS, required=True)
flags.DEFINE_string("workdir", None, "The run's folder, local or gs://.", FLAGS)
flags.DEFINE_multi_string(
    "data", [], "The folder of scans; NAME=DIR where a config has several data sets.", FLAGS
)
flags.DEFINE_string("init", None, "A model to start from; its network is used.", FLAGS)
flags.DEFINE_integer("steps", None, "The length of the run, in place of epochs.", 1, None, FLAGS)
flags.DEFINE_integer("batch_size", None, "Examples a step, over all devices.", 1, None, FLAGS)
flags.DEFINE_integer("seed", None, "Of the weights, order and augmentation.", 0, None, FLAGS)
flags.DEFINE_enum("precision", None, ["float32", "bfloat16"], "Of matrix products.", FLAGS)
flags.DEFINE_boolean("remat", None, "Recompute activations, to save memory.", FLAGS)
flags.DEFINE_list("only", [], "The variants of an experiment to train in this process.", FLAGS)
flags.DEFINE_boolean("print_config", False, "Print every field's path and value, and stop.", FLAGS)
flags.DEFINE_boolean("multihost", False, "Join the other hosts of a TPU slice or cluster.", FLAGS)
flags.DEFINE_string("coordinator", None, "Join hosts by hand: HOST:PORT of process 0.", FLAGS)
flags.DEFINE_integer("processes", 1, "With --coordinator: how many there are.", 1, None, FLAGS)
flags.DEFINE_integer("process", 0, "With --coordinator: this one, from 0.", 0, None, FLAGS)
data_flags.define_contents(FLAGS)
data_flags.define_splits(FLAGS)
setting_flags.define(FLAGS, "optimizer.rate=1e-4")


def main(arguments: list[str]) -> int:
    if arguments:
        raise flags.Error(f"unexpected {arguments[0]!r}; give the scans as --data DIR")
    if not FLAGS.workdir and not FLAGS.print_config:
        raise flags.Error("give --workdir DIR")
    if FLAGS.processes > 1 and not FLAGS.coordinator:
        raise flags.Error("--processes needs --coordinator HOST:PORT")
    from octaflow_jax.experiments import Experiment
    from octaflow_jax.training import devices
    from octaflow_jax.training.overrides import flatten

    config = configs.named(FLAGS.config, FLAGS.init)
    several = isinstance(config, Experiment)
    if FLAGS.only and not several:
        raise flags.Error(f"--only is for experiments, and {FLAGS.config} is one run")
    config = octaflow_jax.configure(config, _changes(config.base if several else config))
    if FLAGS.print_config:
        for path, value in flatten(config).items():
            print(f"{path.removeprefix('base.')} = {json.dumps(value, ensure_ascii=False)}")
        return 0
    if FLAGS.multihost or FLAGS.coordinator:
        devices.join_hosts(FLAGS.coordinator or "", FLAGS.processes, FLAGS.process)
    if several:
        summary = octaflow_jax.run_experiment(config, FLAGS.workdir, FLAGS.only)
    else:
        test = octaflow_jax.train(config, FLAGS.workdir).test
        model = FLAGS.workdir if "/" in FLAGS.workdir else f"./{FLAGS.workdir}"
        summary = (f"{test}\n\n" if test else "") + f"Trained. Use it as --model {model}"
    if devices.is_first_host():
        print(summary)
    return 0


def _changes(config: Any) -> dict[str, Any]:
    changes = {name: FLAGS[name].value for name in FIELDS if FLAGS[name].value is not None}
    for entry in FLAGS.data:
        name, _, folder = entry.partition("=")
        if not folder or name not in config.data:
            real = [k for k, v in config.data.items() if not v.synthetic]
            if len(real or config.data) != 1:
                raise flags.Error(f"give --data NAME=DIR for each of {', '.join(real)}")
            name, folder = next(iter(real or config.data)), entry
        changes[f"data.{name}.path"] = folder
        if kind := REAL_KINDS.get(config.data[name].kind):
            changes |= {f"data.{name}.kind": kind, f"data.{name}.options": ()}
    shared = {f"data.*.{field}": value for field, value in data_flags.given(FLAGS).items()}
    return changes | shared | setting_flags.changes(FLAGS)

"""usage: octaflow evaluate --model MODEL [--data DIR] [--out DIR]

Scores a model on the scans of a folder (octa/ and odt/, or image/ and label/) that it was not
trained or selected on. Without --data: on a workdir's own test split, else on fresh synthetic
scans. Prints a table, and writes metrics.json, scans.csv and pictures/.
"""

from absl import flags

import octaflow_jax
from octaflow_jax.launch import data_flags, setting_flags

FLAGS = flags.FlagValues()
flags.DEFINE_string("model", None, "A bundled name, folder or workdir.", FLAGS, required=True)
flags.DEFINE_string("data", None, "The folder of labelled scans.", FLAGS)
flags.DEFINE_string("out", None, "By default evaluation/, in the workdir or else here.", FLAGS)
flags.DEFINE_enum(
    "protocol",
    "whole",
    ["whole", "published"],
    "published: the paper's crop and flip blend.",
    FLAGS,
)
flags.DEFINE_enum("precision", "float32", ["float32", "bfloat16"], "Of matrix products.", FLAGS)
flags.DEFINE_integer("pictures", 8, "How many scans get a picture.", 0, None, FLAGS)
data_flags.define_contents(FLAGS)
setting_flags.define(FLAGS, "data.count=64, task.label=speed")


def main(arguments: list[str]) -> int:
    if arguments:
        raise flags.Error(f"unexpected {arguments[0]!r}; give the scans as --data DIR")
    options = {"data": data_flags.given(FLAGS), "task": {}}
    for path, value in setting_flags.changes(FLAGS).items():
        part, _, field = path.partition(".")
        if part not in options:
            raise flags.Error(f"--set takes data.FIELD or task.FIELD, not {path}")
        options[part][field] = value
    from octaflow_jax.training.workdir import is_workdir

    out = FLAGS.out or f"{FLAGS.model.rstrip('/') if is_workdir(FLAGS.model) else '.'}/evaluation"
    evaluation = octaflow_jax.evaluate(
        octaflow_jax.load_model(FLAGS.model, FLAGS.precision),
        FLAGS.data,
        out,
        protocol=FLAGS.protocol,
        pictures=FLAGS.pictures,
        data_options=options["data"],
        task_options=options["task"],
    )
    print(f"{evaluation}\n\nWrote {out}")
    return 0

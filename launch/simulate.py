"""usage: octaflow simulate --out DIR [--kind cortex|retina] [--count N] [--seed N] ...
       octaflow simulate --out DIR --data PAIRS

Generates cortex pairs or retinal scans with their truth, as a folder that `train` and `evaluate`
read. With --data, it copies a folder of real pairs instead, with the ODT's bands removed.
"""

import sys

from absl import flags

import octaflow_jax
from octaflow_jax.launch import reading_flags

FLAGS = flags.FlagValues()
flags.DEFINE_string("out", None, "The folder to fill.", FLAGS, required=True)
flags.DEFINE_string("data", None, "A folder with octa/ and odt/, for simulated ODT.", FLAGS)
flags.DEFINE_enum("kind", "cortex", ["cortex", "retina"], "What to generate.", FLAGS)
flags.DEFINE_integer("count", 8, "The number of scans.", 1, None, FLAGS)
flags.DEFINE_integer("seed", 0, "Sets with different seeds share no scan.", 0, None, FLAGS)

flags.DEFINE_enum(
    "state", "anesthetized", ["anesthetized", "awake", "mixed"], "Cortex: the animal's.", FLAGS
)
flags.DEFINE_integer("height", 500, "Cortex: rows.", 32, 10_000, FLAGS)
flags.DEFINE_integer("width", 1000, "Cortex: columns.", 32, 10_000, FLAGS)
flags.DEFINE_float("contrast", 1, "Cortex: scales the OCTA image's contrast.", flag_values=FLAGS)
flags.DEFINE_float("vessel_size", 1, "Cortex: scales the anatomy.", flag_values=FLAGS)
flags.DEFINE_float("speed_scale", 1, "Cortex: scales the speeds.", flag_values=FLAGS)
flags.DEFINE_float("variety", 1, "Cortex: how much scans differ, 0 to 4.", flag_values=FLAGS)

flags.DEFINE_integer("size", 304, "Retina: the side in pixels.", 32, 4000, FLAGS)
flags.DEFINE_float("field_mm", 3, "Retina: the side in millimetres.", flag_values=FLAGS)
flags.DEFINE_enum("layer", "superficial", ["superficial", "deep", "inner"], "Retina: slab.", FLAGS)
flags.DEFINE_bool("fovea", True, "Retina: whether scans are aimed at the fovea.", FLAGS)
reading_flags.define(FLAGS)

OPTIONS = {
    "cortex": ("state", "height", "width", "contrast", "vessel_size", "speed_scale", "variety"),
    "retina": ("size", "field_mm", "layer", "fovea"),
}


def main(arguments: list[str]) -> int:
    if arguments:
        raise flags.Error(f"unexpected {arguments[0]!r}; give a folder of pairs as --data DIR")
    if FLAGS.data is not None:
        _refuse_others("--data", "data", "bit_depth", "crop", "ignore")
        result = octaflow_jax.deband(FLAGS.data, FLAGS.out, reading_flags.options(FLAGS))
    else:
        _refuse_others(f"--kind {FLAGS.kind}", "kind", "count", "seed", *OPTIONS[FLAGS.kind])
        options = {name: FLAGS[name].value for name in OPTIONS[FLAGS.kind]}
        if FLAGS.kind == "cortex":
            options["shape"] = options.pop("height"), options.pop("width")
        result = octaflow_jax.simulate(FLAGS.out, FLAGS.kind, FLAGS.count, FLAGS.seed, **options)
    for problem in result.problems:
        print(problem, file=sys.stderr)
    print(f"Wrote {len(result.names)} scans into {FLAGS.out}.")
    return int(bool(result.problems))


def _refuse_others(job: str, *used: str) -> None:
    for name in FLAGS:
        if FLAGS[name].present and name not in ("out", *used):
            raise flags.Error(f"--{name} does not apply to {job}")

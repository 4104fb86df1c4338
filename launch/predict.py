"""usage: octaflow predict SCAN... --out DIR [--model MODEL] [--precision float32|bfloat16]

Estimates blood flow speed in OCTA scans of the cortex. SCAN is a file or a folder. For each scan
it writes <name>_speed.png (16-bit, speed × 1000) and <name>_speed_colour.png. Speeds are estimates
on the ODT scale, not mm/s.
"""

import sys

from absl import flags

import octaflow_jax
from octaflow_jax.launch import reading_flags

FLAGS = flags.FlagValues()
flags.DEFINE_string("out", None, "The folder for the results.", FLAGS, required=True)
flags.DEFINE_string("model", "cortex", "A bundled name, a model folder or a workdir.", FLAGS)
flags.DEFINE_enum("precision", "float32", ["float32", "bfloat16"], "Of the products.", FLAGS)
flags.DEFINE_bool("adaptive_weight", False, "Also draw the fusion's weight over the scan.", FLAGS)
flags.DEFINE_bool("vessels", False, "Also tabulate and number the vessel segments.", FLAGS)
reading_flags.define(FLAGS)


def main(arguments: list[str]) -> int:
    if not arguments:
        raise flags.Error("give at least one scan or folder")
    results = octaflow_jax.predict(
        arguments,
        FLAGS.out,
        FLAGS.model,
        precision=FLAGS.precision,
        adaptive_weight=FLAGS.adaptive_weight,
        vessels=FLAGS.vessels,
        reading=reading_flags.options(FLAGS),
    )
    for result in results:
        if result.error or result.remark:
            print(result.error or f"{result.scan}: {result.remark}", file=sys.stderr)
    done = sum(not result.error for result in results)
    print(f"Predicted {done} of {len(results)} scans into {FLAGS.out} (ODT scale, not mm/s).")
    return int(done < len(results))

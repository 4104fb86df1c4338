"""usage: octaflow demo [--out DIR]

Generates scans and runs the bundled models on them. It writes a picture of OCTA, ODT, true speed
and prediction, and a report of retinal biomarkers.
"""

from absl import flags

import octaflow_jax

FLAGS = flags.FlagValues()
flags.DEFINE_string("out", "demo", "The folder for the scans and the results.", FLAGS)


def main(arguments: list[str]) -> int:
    if arguments:
        raise flags.Error("the demo takes no scans; use `octaflow predict` or `octaflow analyze`")
    shown = octaflow_jax.demo(FLAGS.out)
    print(f"Flow speed: {shown.picture}\nRetinal biomarkers: {shown.report}")
    return 0

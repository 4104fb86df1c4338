"""usage: octaflow convert CHECKPOINT --out DIR

Makes a model folder from an OCTA-Flow checkpoint: a PyTorch, safetensors or .npz file with the
published tensor names. PyTorch files need the `torch` extra.
"""

from absl import flags

import octaflow_jax

FLAGS = flags.FlagValues()
flags.DEFINE_string("out", None, "The model folder to write.", FLAGS, required=True)


def main(arguments: list[str]) -> int:
    if len(arguments) != 1:
        raise flags.Error("give one checkpoint")
    octaflow_jax.convert(arguments[0], FLAGS.out)
    print(f"Wrote {FLAGS.out}. Use it with: octaflow predict SCAN --model {FLAGS.out} --out DIR")
    return 0

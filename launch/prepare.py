"""usage: octaflow prepare --data DIR [--fold K] [--groups TABLE] [--label MASK] ...

Checks a data set, lists every problem by file, and stores it for `train` and `evaluate`.
DIR holds octa/ and odt/, or image/ and label/, with the same file stems.
"""

from typing import Any

from absl import flags

from octaflow_jax.launch import data_flags

FLAGS = flags.FlagValues()
flags.DEFINE_string("data", None, "The data set's folder.", FLAGS)
flags.DEFINE_enum(
    "kind",
    None,
    ["pairs", "simulated_odt", "masks", "synthetic_cortex", "synthetic_retina"],
    "By default pairs or masks, as the folder shows. simulated_odt removes the ODT's bands.",
    FLAGS,
)
flags.DEFINE_string("name", None, "The set's name, such as awake; a subfolder, if so named.", FLAGS)
flags.DEFINE_integer("folds", None, "The number of folds (5).", flag_values=FLAGS)
flags.DEFINE_integer("count", None, "The number of synthetic scans (64).", flag_values=FLAGS)
flags.DEFINE_integer("seed", None, "Chooses the synthetic scans (0).", flag_values=FLAGS)
flags.DEFINE_string("table", None, "A CSV file to write each scan's fold and split to.", FLAGS)
data_flags.define_contents(FLAGS)
data_flags.define_splits(FLAGS)


def main(arguments: list[str]) -> int:
    fields: dict[str, Any] = {k: v for k, v in FLAGS.flag_values_dict().items() if v is not None}
    data, table = fields.pop("data", ""), fields.pop("table", None)
    if arguments or not (data or fields.get("kind", "").startswith("synthetic")):
        raise flags.Error("give the data set as --data DIR")
    if "artery" in fields or "vein" in fields:
        fields.setdefault("label", "artery_vein")

    from octaflow_jax import io, preparation

    splits = preparation.prepare(data, **fields)
    if table:
        io.write_csv(table, preparation.split_table(splits))
    print(preparation.summary(splits))
    return 0

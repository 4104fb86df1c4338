"""The flags that set fields of a `DataSet`, shared by `prepare`, `train` and `evaluate`."""

from typing import Any

from absl import flags

from octaflow_jax.launch import reading_flags

LABELS = ["vessels", "large_vessels", "faz", "artery_vein"]


def define_contents(values: flags.FlagValues) -> None:
    """How the files are read and stored."""
    flags.DEFINE_enum("label", None, LABELS, "The mask that label/ holds.", values)
    flags.DEFINE_string("artery", None, "The label value of arteries, as 1 or 255,0,0.", values)
    flags.DEFINE_string("vein", None, "The label value of veins.", values)
    flags.DEFINE_boolean(
        "faz_from_gap", None, "Label the vessel mask's central gap as FAZ.", values
    )
    flags.DEFINE_string("prepared", None, "Where data is stored (~/.cache/octaflow/data).", values)
    flags.DEFINE_boolean("in_memory", None, "Hold the data in memory, without TFDS.", values)
    reading_flags.define(values)


def define_splits(values: flags.FlagValues) -> None:
    """Which scans are held out."""
    flags.DEFINE_integer(
        "fold", None, "The fold to hold out for testing, from 0.", flag_values=values
    )
    flags.DEFINE_float("validation", None, "The share held out to validate.", flag_values=values)
    flags.DEFINE_string(
        "groups", None, "A table of file and animal, in place of subfolders.", values
    )
    flags.DEFINE_boolean("ungrouped", None, "Make folds although the animals are unknown.", values)
    for split in ("train", "validation", "test"):
        flags.DEFINE_string(f"{split}_list", None, f"A file of the {split} split's pairs.", values)


def given(values: flags.FlagValues) -> dict[str, Any]:
    """The fields that these flags were given."""
    modules = values.flags_by_module_dict()
    defined = modules[__name__] + modules[reading_flags.__name__]
    return {flag.name: flag.value for flag in defined if flag.value is not None}

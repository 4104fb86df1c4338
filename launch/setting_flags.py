"""The flags that `train` and `evaluate` share: how labelled data is read, and `--set`."""

from typing import Any

from absl import flags


def define(values: flags.FlagValues, example: str) -> None:
    flags.DEFINE_string("label", None, "The mask in label/: vessels, large_vessels or faz.", values)
    flags.DEFINE_string("artery", None, "The label value of arteries, as 1 or 255,0,0.", values)
    flags.DEFINE_string("vein", None, "The label value of veins.", values)
    flags.DEFINE_integer("bit_depth", None, "The bits in use in 16-bit scans.", 8, 16, values)
    flags.DEFINE_string("crop", None, "The scan's region as X,Y,W,H, or none.", values)
    flags.DEFINE_string("prepared", None, "The folder for prepared data.", values)
    flags.DEFINE_boolean("in_memory", None, "Read the data without storing it by TFDS.", values)
    flags.DEFINE_multi_string("set", [], f"Any field, as PATH=VALUE: {example}.", values)


def given(values: flags.FlagValues, *names: str) -> dict[str, Any]:
    return {name: values[name].value for name in names if values[name].value is not None}


def data(values: flags.FlagValues) -> dict[str, Any]:
    """The fields of a `DataSet` that were given."""
    return given(values, "label", "artery", "vein", "bit_depth", "crop", "prepared", "in_memory")


def changes(values: flags.FlagValues) -> dict[str, str]:
    for entry in values.set:
        if "=" not in entry:
            raise flags.Error(f"--set takes PATH=VALUE, not {entry!r}")
    return dict(entry.split("=", 1) for entry in values.set)

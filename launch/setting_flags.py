"""`--set`, which changes any field of a config by its path."""

from absl import flags


def define(values: flags.FlagValues, example: str) -> None:
    flags.DEFINE_multi_string("set", [], f"Any field, as PATH=VALUE: {example}.", values)


def changes(values: flags.FlagValues) -> dict[str, str]:
    for entry in values.set:
        if "=" not in entry:
            raise flags.Error(f"--set takes PATH=VALUE, not {entry!r}")
    return dict(entry.split("=", 1) for entry in values.set)

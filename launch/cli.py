"""The `octaflow` command: finds the subcommand, parses its flags and reports its failures.

A subcommand is a module of this folder with a docstring (its help), `FLAGS` (its own
`flags.FlagValues`) and `main(arguments) -> exit status`. It imports the library inside `main`,
so that help and mistyped flags are answered at once.
"""

import importlib
import sys
from collections.abc import Sequence
from types import ModuleType

from absl import flags

import octaflow_jax
from octaflow_jax.errors import InputError

COMMANDS = {
    "demo": "Try everything on generated scans",
    "predict": "Blood flow speed maps from cortex scans",
    "analyze": "Masks, biomarkers and a report from retinal scans",
    "simulate": "Synthetic scans, or band-free ODT from real pairs",
    "prepare": "Check a data set and store it for training",
    "train": "Train or fine-tune a model, or run an experiment",
    "evaluate": "Score a model on labelled scans",
    "convert": "Import a published OCTA-Flow checkpoint",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command line. Returns 0, 1 for a failure, 2 for wrong usage, 130 for Ctrl-C."""
    name, *rest = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name in ("-h", "--help", "--version"):
        print(octaflow_jax.__version__ if name == "--version" else overview())
        return 0
    if name not in COMMANDS:
        print(f"octaflow: no command {name!r}; choose from {', '.join(COMMANDS)}", file=sys.stderr)
        return 2
    command = importlib.import_module(f"octaflow_jax.launch.{name}")
    try:
        if {"-h", "--help"} & set(rest):
            print(usage(command))
            return 0
        command.FLAGS.unparse_flags()
        return command.main(command.FLAGS([name, *rest])[1:])
    except flags.Error as error:
        status, message = 2, f"{error} (see `octaflow {name} --help`)"
    except (InputError, OSError) as error:
        status, message = 1, str(error)
    except KeyboardInterrupt:
        status, message = 130, "interrupted; finished files are kept"
    print(f"octaflow {name}: {message}", file=sys.stderr)
    return status


def overview() -> str:
    rows = "\n".join(f"  {name:<10}{summary}" for name, summary in COMMANDS.items())
    return f"usage: octaflow COMMAND [--help] ...\n\n{rows}"


def usage(command: ModuleType) -> str:
    return f"{command.__doc__}\n{command.FLAGS.get_help(include_special_flags=False)}"

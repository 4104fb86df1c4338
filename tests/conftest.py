"""Keeps the tests out of the user's cache, and lets them share one of their own."""

import os
import pathlib

import pytest

CACHE = pathlib.Path(__file__).parents[1] / "build" / "test-cache"
os.environ["XDG_CACHE_HOME"] = str(CACHE)
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture
def octaflow(capsys):
    """Runs the command line in this process; returns its status, and all that it printed."""
    from octaflow_jax.launch import cli

    def run(*arguments):
        status = cli.main([str(argument) for argument in arguments])
        return status, "".join(capsys.readouterr())

    return run

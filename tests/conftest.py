"""Keeps the tests out of the user's cache, and lets them share one of their own."""

import importlib.machinery
import importlib.util
import os
import pathlib
import sys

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


@pytest.fixture
def bucket(monkeypatch):
    """Serves gs://bucket from memory, so that nothing reaches a network."""
    from etils.epath import backend, gpath
    from fsspec.implementations.memory import MemoryFileSystem

    class Bucket(MemoryFileSystem):
        protocol, cachable = "gs", False

        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(path.removeprefix("gs://"))

    gcsfs = importlib.util.module_from_spec(importlib.machinery.ModuleSpec("gcsfs", None))
    monkeypatch.setitem(sys.modules, "gcsfs", gcsfs)
    files = Bucket()
    files.store, files.pseudo_dirs = {}, [""]
    remote = type(backend.fsspec_backend)()
    remote.fs = lambda path: files
    remote.stat = lambda path: backend.stat_utils.StatResult(False, files.size(path), 0)
    choose = property(lambda path: remote if path._uri_scheme else backend.os_backend)
    monkeypatch.setattr(gpath._GPath, "_backend", choose)
    return files

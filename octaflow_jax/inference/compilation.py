"""Keeps compiled code between runs."""

import os
import pathlib

import jax


def enable_cache() -> None:
    """Turns on JAX's persistent cache in the user's cache folder, unless it has a folder already.

    JAX warns and compiles afresh where the folder cannot be written.
    """
    if jax.config.values["jax_compilation_cache_dir"] is None:
        root = pathlib.Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
        jax.config.update("jax_compilation_cache_dir", str(root / "octaflow" / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)

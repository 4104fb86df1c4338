"""Keeps compiled code between runs."""

import functools
import os
import pathlib
from typing import Any

import jax


def enable_cache() -> None:
    """Turns on JAX's persistent cache in the user's cache folder, unless it has a folder already.

    JAX warns and compiles afresh where the folder cannot be written.
    """
    if jax.config.values["jax_compilation_cache_dir"] is None:
        root = pathlib.Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
        jax.config.update("jax_compilation_cache_dir", str(root / "octaflow" / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


@functools.cache
def options() -> dict[str, Any]:
    """Compiler options for this back end.

    On the CPU, XLA by default also hands convolutions and the sums around a matrix product to its
    kernel library, which then stores every bias at the product's full size. Leaving it only the
    products saves a seventh of the time and over half of the working memory.
    """
    if jax.default_backend() != "cpu":
        return {}
    chosen: dict[str, Any] = {
        "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"
    }
    try:  # The option is experimental, so a later XLA may not know it.
        jax.jit(lambda: None).lower().compile(chosen)
    except jax.errors.JaxRuntimeError:
        return {}
    return chosen

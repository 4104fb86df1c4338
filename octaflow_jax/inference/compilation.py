"""Keeps traced and compiled code between runs."""

import contextlib
import functools
import hashlib
import pathlib
from collections.abc import Callable
from typing import Any

import flax
import jax

from octaflow_jax import io
from octaflow_jax.io.paths import cache_folder


def enable_cache() -> None:
    """Turns on JAX's persistent cache in the user's cache folder, unless it has a folder already.

    JAX warns and compiles afresh where the folder cannot be written.
    """
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


def traced(function: Callable[..., Any], name: str, *arguments: Any) -> jax.export.Exported:
    """`function` traced for arguments of these shapes, from the cache if an earlier run did so.

    JAX's own cache spares the compiler but not the tracing, which for a bundled model takes as long
    as ten predictions. `name` must tell the function from all others in this package's source.
    """
    shapes = jax.tree.map(lambda array: (array.shape, str(array.dtype)), arguments)
    key = hashlib.sha256(repr((name, shapes, _environment())).encode()).hexdigest()
    path = cache_folder() / "traced" / key
    with contextlib.suppress(OSError):
        content = path.read_bytes()
        if hashlib.sha256(content[32:]).digest() == content[:32]:
            return jax.export.deserialize(bytearray(content[32:]))
    abstract = jax.tree.map(lambda array: jax.ShapeDtypeStruct(array.shape, array.dtype), arguments)
    exported = jax.export.export(jax.jit(function))(*abstract)
    with contextlib.suppress(OSError):  # Without a cache, it is only slower.
        content = bytes(exported.serialize())
        io.write_bytes(path, hashlib.sha256(content).digest() + content)
    return exported


@functools.cache
def _environment() -> tuple[object, ...]:
    package = pathlib.Path(__file__).parents[1]
    sources = [*sorted(package.glob("models/*.py")), package / "inference" / "runner.py"]
    source = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    return source, jax.__version__, flax.__version__, jax.default_backend()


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

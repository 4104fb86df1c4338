"""Keeps traced and compiled code between runs."""

import contextlib
import functools
import hashlib
import pathlib
from collections.abc import Callable
from typing import Any

import flax
import jax

from octaflow_jax import heap, io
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


# By default XLA also hands its kernel library the sums around a matrix product, which then stores
# every bias at the product's full size. This halves the working memory, but slows training.
_PRODUCTS_ONLY = {"xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"}
# The default schedule starts each operation as early as it can, recomputations too.
_LEAST_MEMORY = {"xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"}
# XLA would compile and tune a Triton kernel for each of the many products, and that fusion has
# aborted on valid programs. cuBLAS has its kernels ready.
_NO_TRITON = {"xla_gpu_enable_triton_gemm": False}


@functools.cache
def options(training: bool = False, large_maps: bool = False) -> dict[str, Any]:
    """The compiler options for this back end, if this release of XLA knows them."""
    predicting = _PRODUCTS_ONLY | (_LEAST_MEMORY if large_maps else {})
    by_backend: dict[str, dict[str, Any]] = {
        "cpu": _LEAST_MEMORY if training else predicting,
        "gpu": _NO_TRITON,
    }
    chosen = by_backend.get(jax.default_backend(), {})
    try:
        jax.jit(lambda: None).lower().compile(chosen)
    except jax.errors.JaxRuntimeError:
        return {}
    return chosen


class Tuned:
    """A pmapped function, compiled with the training `options` for each set of shapes.

    `jax.pmap` takes no options itself, and only its own call joins the arrays of several hosts, so
    those run without.
    """

    def __init__(self, mapped: Any) -> None:
        self.mapped = mapped
        self._compiled: dict[tuple, Callable] = {}

    def compile(self, *arguments: Any) -> Callable:
        if jax.process_count() > 1:
            return self.mapped
        leaves, tree = jax.tree.flatten(arguments)
        key = tree, *((leaf.shape, leaf.dtype) for leaf in leaves)
        if key not in self._compiled:
            self._compiled[key] = self.mapped.lower(*arguments).compile(options(training=True))
            heap.release()
        return self._compiled[key]

    def __call__(self, *arguments: Any) -> Any:
        return self.compile(*arguments)(*arguments)

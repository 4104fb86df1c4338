"""The contests: every network's prediction and training step, some beside the baseline."""

import functools
import importlib
import importlib.util
from typing import Any

from benchmarks.contest import Contest, Workload

PAPER, RETINAL = (480, 960), (304, 304)
UNTUNED = (RETINAL, (500, 1000), (613, 997), (2000, 4000))


def contests(accelerator: bool) -> list[Contest]:
    """An accelerator takes batches of 8 and trains in bfloat16; the CPU takes the least batch."""
    batch = 8 if accelerator else 1
    found = []
    for precision in ("float32", "bfloat16"):
        found.append(_contest("predict", "octaflow", precision, PAPER))
        if accelerator:
            found.append(_contest("forward", "octaflow", precision, (batch, *PAPER)))
        found.append(_contest("train", "octaflow", precision, (batch, *PAPER)))
    found.append(_contest("predict", "octaflow", "float32", (613, 997)))
    found += [_contest("predict", "cortex", "float32", shape) for shape in (PAPER, *UNTUNED)]
    found += [
        _contest("predict", name, "float32", RETINAL) for name in ("retina", "octanet", "faznet")
    ]
    found.append(_contest("predict", "newcrfs", "float32", PAPER))
    precision = "bfloat16" if accelerator else "float32"
    found.append(_contest("train", "newcrfs", precision, (batch, *PAPER)))
    for name in ("cortex", "retina", "octanet", "faznet"):
        found.append(_contest("train", name, precision, (max(batch, 2), 256, 256)))
    return found


def _contest(work: str, name: str, precision: str, shape: tuple[int, ...]) -> Contest:
    contenders = {"OctaFlow-JAX": functools.partial(_make, "jax", work, name, precision, shape)}
    has_peer = name == "octaflow" or (name, shape) == ("cortex", PAPER)
    has_peer |= work == "predict" and name in ("octanet", "faznet")
    if has_peer and importlib.util.find_spec("torch"):
        for mode in ("float32",) if precision == "float32" else ("autocast", "compiled"):
            contenders[f"PyTorch {mode}"] = functools.partial(
                _make, "torch", work, name, mode, shape
            )
    return Contest(f"{name} {work} {precision} {'x'.join(map(str, shape))}", contenders)


def _make(library: str, work: str, *arguments: Any) -> Workload:
    """Imports the library in the contender's process only."""
    return getattr(importlib.import_module(f"benchmarks.{library}_workloads"), work)(*arguments)

"""Times every command as a whole process: first with empty caches, then again."""

import os
import pathlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from octaflow_jax import io
from octaflow_jax.parallel import process_pool
from octaflow_jax.simulation.cortex import simulate_pair
from octaflow_jax.simulation.retina import simulate_retina

SIZES = ((304, 304), (500, 1000), (613, 997), (2000, 4000), (5000, 10000))
MIXED = [(500 + 37 * i % 126, 1000) if i % 4 else (304 + 31 * i % 400,) * 2 for i in range(100)]
RETINAL_SCANS = 200

# Each run writes to a fresh folder, OUT.
COMMANDS = (
    "--help",
    "predict --oops",
    *(f"predict {height}x{width}.png --out OUT" for height, width in SIZES),
    "predict 500x1000.png --vessels --out OUT",
    "predict mixed --out OUT",
    "analyze retina/0.png --field_mm 6 --out OUT",
    "analyze retina --field_mm 6 --noreport --out OUT",
    "analyze retina --field_mm 6 --out OUT",
    "demo --out OUT",
    "simulate --count 8 --out OUT",
    "prepare --data pairs",
    "evaluate --model cortex --data pairs --in_memory --out OUT",
    "train --config finetune --data pairs --in_memory --steps 20 --workdir OUT",
    "convert published.npz --out OUT",
)

# The network alone on the mixed folder: the scans are in memory and every size is compiled.
_NETWORK_ALONE = """
import time, octaflow_jax
from octaflow_jax import io
model = octaflow_jax.load_model("cortex")
scans = [io.read_scan(file.path) for file in io.find_scans("mixed")]
for _ in range(2):
    start = time.perf_counter()
    for scan in scans:
        model.predict_scan(scan)
print(time.perf_counter() - start)
start = time.perf_counter()
octaflow_jax.predict("mixed", "in-process", model)
print(time.perf_counter() - start)
"""


def measure(titles: list[str]) -> Iterator[dict[str, Any]]:
    """Yields a row for each of `titles`, which are among `COMMANDS`."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = pathlib.Path(scratch)
        with process_pool(1) as pool:  # A command's peak memory starts at this process's own.
            pool.submit(_write_inputs, folder, " ".join(titles)).result()
        for number, title in enumerate(titles):
            cache = folder / f"cache{number}"
            lines = [title.replace("OUT", f"out{number}_{run}").split() for run in range(2)]
            first, second = (_run(["-m", "octaflow_jax", *line], folder, cache) for line in lines)
            row = {"work": f"octaflow {title}", "by": "process", "first_seconds": first["seconds"]}
            if second.pop("status") != 2 * ("--oops" in title):
                yield row | {"failed": second["output"].strip()[-200:]}
                continue
            yield row | {"seconds": second["seconds"], "peak_gb": second["peak_gb"]}
            if title.startswith("predict mixed"):
                alone, call = _run(["-c", _NETWORK_ALONE], folder, cache)["output"].split()[-2:]
                yield {"work": row["work"], "by": "the Python function", "seconds": float(call)}
                yield {"work": row["work"], "by": "the network alone", "seconds": float(alone)}


def _run(arguments: list[str], folder: pathlib.Path, cache: pathlib.Path) -> dict[str, Any]:
    root = pathlib.Path(__file__).parents[1]
    environment = os.environ | {"PYTHONPATH": str(root), "XDG_CACHE_HOME": str(cache)}
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *arguments],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    return {
        "seconds": time.perf_counter() - start,
        "peak_gb": usage.ru_maxrss * 1024 / 1e9,
        "status": os.waitstatus_to_exitcode(status),
        "output": output,
    }


def _write_inputs(folder: pathlib.Path, needed: str) -> None:
    pairs = [simulate_pair(7_000_000_000 + seed) for seed in range(4)]
    for number, pair in enumerate(pairs):
        io.write_png(folder / f"pairs/octa/{number}.png", pair.octa)
        io.write_png(folder / f"pairs/odt/{number}.png", pair.odt)
    files = {f"{h}x{w}.png": (h, w) for h, w in SIZES} | {
        f"mixed/{i}.png": s for i, s in enumerate(MIXED)
    }
    for number, (name, (height, width)) in enumerate(files.items()):
        if name.split("/")[0] in needed:
            mosaic = np.pad(pairs[number % 4].octa, [(0, height), (0, width)], "symmetric")
            io.write_png(folder / name, mosaic[:height, :width])
    if "retina" in needed:
        scans = [simulate_retina(7_000_000_000 + seed, 320, field_mm=6).octa for seed in range(25)]
        for number in range(RETINAL_SCANS):
            turned = np.rot90(scans[number // 8], number)
            io.write_png(folder / f"retina/{number}.png", turned.T if number % 8 > 3 else turned)
    if "published" in needed:
        from tests.reference import rule_weights

        np.savez(folder / "published.npz", allow_pickle=False, **rule_weights.state_dict())

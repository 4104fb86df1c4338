"""usage: python -m benchmarks.run [--only REGEX] [--json FILE]

Times the networks and the commands on whatever device is present, and prints a Markdown table.
Run it from a checkout on an otherwise idle Linux machine; it needs no installation or network.
"""

import itertools
import os
import re
import subprocess
import sys
import tempfile
from typing import Any

from absl import flags

from benchmarks import commands, contest, networks
from octaflow_jax import io

FLAGS = flags.FlagValues()
flags.DEFINE_string("only", "", "Time only the rows whose first cell matches this.", FLAGS)
flags.DEFINE_string("json", None, "A file for the rows, rewritten as each is finished.", FLAGS)
flags.DEFINE_integer("rounds", 5, "Turns for each contender; the median counts.", flag_values=FLAGS)
flags.DEFINE_integer("patience", 240, "Seconds to wait for one result.", flag_values=FLAGS)

COLUMNS = {
    "Seconds": "seconds",
    "× ours": "ratio",
    "Compile s": "compile_seconds",
    "First run s": "first_seconds",
    "Peak GB": "peak_gb",
}
_DEVICE = (
    "import jax; d = jax.devices()[0]; print(d.platform, d.device_kind, 'jax', jax.__version__)"
)


def main() -> None:
    if {"-h", "--help"} & set(sys.argv):
        sys.exit(f"{__doc__}\n{FLAGS.get_help()}")
    FLAGS(sys.argv)
    # Contenders share the accelerator, and start with an empty compilation cache.
    cache = tempfile.TemporaryDirectory()
    os.environ["XDG_CACHE_HOME"] = cache.name
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    device = subprocess.check_output([sys.executable, "-c", _DEVICE], text=True).strip()
    print(f"{device}, {len(os.sched_getaffinity(0))} cores\n")
    print(f"| Work | By | {' | '.join(COLUMNS)} |\n|---|---|{'--:|' * len(COLUMNS)}")

    chosen = re.compile(FLAGS.only).search
    contests = [c for c in networks.contests(not device.startswith("cpu")) if chosen(c.title)]
    titles = [title for title in commands.COMMANDS if chosen(f"octaflow {title}")]
    rows: list[dict[str, Any]] = []
    for row in itertools.chain(
        contest.hold(contests, FLAGS.rounds, FLAGS.patience),
        commands.measure(titles) if titles else (),
    ):
        cells = [f"{row[key]:.3g}" if row.get(key) else "" for key in COLUMNS.values()]
        cells[0] = row.get("failed", cells[0])
        print(f"| {row['work']} | {row['by']} | {' | '.join(cells)} |", flush=True)
        rows.append(row)
        if FLAGS.json:
            io.write_json(FLAGS.json, {"device": device, "rows": rows})


if __name__ == "__main__":
    main()

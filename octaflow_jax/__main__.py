"""`python -m octaflow_jax` is the `octaflow` command, and needs no installation."""

import sys

from octaflow_jax.launch.cli import main

if __name__ == "__main__":
    sys.exit(main())

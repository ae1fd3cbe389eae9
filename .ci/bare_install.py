"""Import every module and run every command, as a user who installed no extras would.

The commands share one process and small inputs, so that they share what is compiled.
"""

import contextlib
import importlib
import io
import pkgutil
import tempfile
import time

import numpy as np

import nsmm_jax
from nsmm_jax import cli

LINES = (
    "simulate trades.csv --days 1 --trades-per-day 1200",
    "simulate short.csv --days 1 --trades-per-day 200",
    "demo --days 1 --trades-per-day 200",
    "fit short.csv --model nsmm --values values.csv --save fit.nc --report fit.html",
    "check short.csv --model nsmm --figure check.png",
    "crosscheck short.csv --model nsmm --windows 1 --length 40",
    "compare short.csv --no-held-out",
    "pool trades.csv short.csv --by symbol --figure pool.png",
    "panel short.csv --model nsmm --out panel --workers 2",
    "study --replicates 4 --days 1 --trades-per-day 200",
    "decompose trades.csv --trades --out parts",
    "volatility returns.csv --holdout 0",
)


def main() -> None:
    for module in pkgutil.walk_packages(nsmm_jax.__path__, "nsmm_jax."):
        importlib.import_module(module.name)
    commands = {module.name for module in pkgutil.iter_modules(cli.commands.__path__)}
    if untried := commands - {line.split()[0] for line in LINES}:
        raise SystemExit(f"Add a line for {', '.join(sorted(untried))} to {__file__}.")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        np.savetxt("returns.csv", np.random.default_rng(0).standard_t(5, 150) / 100, header="return")
        for line in LINES:
            start = time.perf_counter()
            with contextlib.redirect_stdout(io.StringIO()):
                if cli.main(line.split()):
                    raise SystemExit(f"nsmm {line} failed.")
            print(f"{time.perf_counter() - start:5.1f} s  nsmm {line}", flush=True)
        nsmm_jax.load("fit.nc")


if __name__ == "__main__":
    main()

"""The default fit's time and peak memory against the number of trades, each size in a process of its own.

Name a model to time that one instead.
"""

import resource
import subprocess
import sys

import pandas as pd

import nsmm_jax as nj
from validation.common import seconds

TRADES_PER_DAY = 10_000


def tape(days: int) -> pd.DataFrame:
    """Each fortnight starts at the same price, since the work for a trade can depend on the price."""
    parts = [nj.simulate(seed, min(days, 10), TRADES_PER_DAY) for seed in range(-(-days // 10))]
    return pd.concat(
        part.assign(time=part["time"] + pd.Timedelta(weeks=2 * k)) for k, part in enumerate(parts)
    )


if __name__ == "__main__" and sys.argv[2:]:
    model, trades = sys.argv[1], tape(int(sys.argv[2]) // TRADES_PER_DAY)
    nj.fit(trades[:TRADES_PER_DAY], model)
    took = seconds(lambda: nj.fit(trades, model).summary(), 1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{len(trades):>10,} trades: {took:6.2f} s, {1e6 * took / len(trades):4.1f} µs each, {peak:.2f} GB")
elif __name__ == "__main__":
    for size in (10_000, 100_000, 1_000_000, 10_000_000):
        subprocess.run(
            [sys.executable, "-m", __spec__.name, *(sys.argv[1:] or ["auto"]), str(size)], check=True
        )

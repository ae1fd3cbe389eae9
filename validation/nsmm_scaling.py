"""Time and peak memory against the number of trades, each size in a process of its own."""

import resource
import subprocess
import sys

from common import seconds

import nsmm_jax as nj

TRADES_PER_DAY = 10_000

if __name__ == "__main__" and sys.argv[1:]:
    nj.fit(nj.simulate(days=1), "nsmm")
    trades = nj.simulate(seed=7, days=int(sys.argv[1]) // TRADES_PER_DAY, trades_per_day=TRADES_PER_DAY)
    took = seconds(lambda: nj.fit(trades, "nsmm").summary(), 1 if len(trades) > 1_000_000 else 2)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{len(trades):>10,} trades: {took:6.2f} s, {1e6 * took / len(trades):4.1f} µs each, {peak:.2f} GB")
elif __name__ == "__main__":
    for size in (10_000, 100_000, 1_000_000, 10_000_000):
        subprocess.run([sys.executable, __file__, str(size)], check=True)

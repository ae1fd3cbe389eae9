"""The cross-check on a tape's first 200 trades, timed in a new process: imports and compilation count.

Name some tapes, or none for all. Each is a simulated design below, or a file of the sample data.
"""

import subprocess
import sys
import time

from validation.common import data_folder

SIMULATED = {
    "simulated": {},
    "rho_0": {"rho": 0.0},
    "2_dollars": {"price": 2.0},
    "2000_dollars": {"price": 2000.0, "tick": 0.01},
}
REAL = ["ibm_1999", "ibm_1990", "ibm_2013", "bac_2013", "amzn_2012", "etr_2019", "es_futures_2013"]


def check(name):
    import nsmm_jax as nj

    if name in SIMULATED:
        trades = nj.simulate(seed=0, days=1, **SIMULATED[name])[:200]
    else:
        trades = nj.read_trades(data_folder() / "trades" / f"{name}.csv.gz")[:200]
    window = nj.crosscheck(trades, model="nsmm", seed=0).windows.iloc[0]
    print(
        f"{name}, {trades['time'].duplicated().mean():.0%} ties: {window['verdict']}, "
        f"worst |z| {window['worst_z']:.1f}, least ESS {window['least_ess']:.0f}, "
        f"most R-hat {window['most_r_hat']:.4f}, "
        f"{window['divergences']} of {window['steps']:,} steps diverged"
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        check(sys.argv[2])
    else:
        for name in sys.argv[1:] or [*SIMULATED, *REAL]:
            start, command = time.perf_counter(), [sys.executable, "-m", __spec__.name, "--child", name]
            printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
            print(f"{printed.strip()}; {time.perf_counter() - start:.0f} s", flush=True)

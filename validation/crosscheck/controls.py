"""A filter that is wrong on purpose must fail the cross-check."""

import nsmm_jax as nj
from validation.common import data_folder


def tapes():
    yield "simulated", nj.simulate(seed=0, days=1)
    for name in ("ibm_1999", "ibm_1990", "ibm_2013"):
        yield name, nj.read_trades(data_folder() / "trades" / f"{name}.csv.gz")


if __name__ == "__main__":
    for name, trades in tapes():
        for control in ("coarse_lattice", "wrong_clock"):
            check = nj.crosscheck(trades[:200], model="nsmm", seed=0, control=control)
            print(
                f"{name}, {control}: {check.verdict}; worst |z| {check.table['worst_z'].max():.1f} in "
                f"parameters and {check.values['z'].abs().max():.1f} in values, against {check.limit:.1f}",
                flush=True,
            )

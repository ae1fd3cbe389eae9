"""The regular component against the NSMM's value, on simulated trades and on real ones."""

import numpy as np

import nsmm_jax as nj
from validation.common import data_folder


def compare(name, trades):
    values = nj.fit(trades, model="nsmm").values()
    result = nj.decompose(values)
    print(f"\n{name}\n{result.compare_with_value(values).round(3).to_string()}")
    return values, result.components


if __name__ == "__main__":
    trades = nj.simulate(seed=5000)
    values, components = compare("Simulated", trades)
    paths = {
        "price": components["log_price"],
        "regular": components["regular"],
        "NSMM": np.log(values["smoothed"]),
    }
    for name, path in paths.items():
        error = path.to_numpy() - np.log(trades["value"].to_numpy())
        print(f"From the true value, {name}: {1e4 * np.sqrt(np.mean(error**2)):.2f} bp")
    compare("IBM, 1999", nj.read_trades(data_folder() / "trades/ibm_1999.csv.gz"))

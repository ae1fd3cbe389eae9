"""The bid-ask model against the quotes, which it never sees, beside EDGE and Roll."""

import pandas as pd

import nsmm_jax as nj
from nsmm_jax.data import prepare
from nsmm_jax.measures.classical import classical_estimates, quote_measures
from validation.common import data_folder

TAPES = ("ibm_1990", "amzn_2012", "ibm_2013", "bac_2013", "etr_2019")


def quoted_tape(name: str) -> pd.DataFrame:
    return pd.read_csv(data_folder() / "trades" / f"{name}.csv.gz", parse_dates=["time"])


def errors(trades: pd.DataFrame) -> dict[str, object]:
    fit, tape = nj.fit(trades[["time", "price"]], "bidask"), prepare(trades)
    mean, quotes, classical = fit.summary()["mean"], quote_measures(tape), classical_estimates(tape).spread
    spread, volatility = quotes.spread["effective_spread"], quotes.sigma["midpoint_volatility"]
    return {
        "quotes_cents": 100 * spread,
        "bidask_cents": 100 * mean["spread"],
        "bidask": mean["spread"] / spread - 1,
        "edge": classical["edge"] / spread - 1,
        "roll": classical["roll"] / spread - 1,
        "midpoint_volatility": volatility,
        "sigma": mean["sigma"],
        "sigma_error": mean["sigma"] / volatility - 1,
    }


def show(title: str, tapes: dict[str, pd.DataFrame]) -> tuple[float, float]:
    table = pd.DataFrame.from_dict({name: errors(trades) for name, trades in tapes.items()}, orient="index")
    spreads = table[["bidask", "edge", "roll"]].abs().mean()
    sigma = table["sigma_error"][~table.index.str.startswith("ibm_1990")].abs().mean()  # its quotes are bad
    print(f"{title}\n{table.round(3).to_string()}")
    print("Mean absolute spread error:", ", ".join(f"{name} {error:.1%}" for name, error in spreads.items()))
    print(f"Mean absolute error of sigma on the modern tapes: {sigma:.1%}\n")
    return spreads["bidask"], sigma


if __name__ == "__main__":
    tapes = {name: quoted_tape(name) for name in TAPES}
    spread_error, sigma_error = show("Whole tapes", tapes)
    raise SystemExit(int(spread_error > 0.14 or sigma_error > 0.15))

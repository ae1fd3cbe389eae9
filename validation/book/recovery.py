"""The default fit on its own simulated markets, on textbook markets and on two dealers' tapes, and its speed.

NSMM_DATA=... python -m validation.book.recovery
"""

import time

import numpy as np
import pandas as pd

import nsmm_jax as nj
from nsmm_jax.measures.classical import classical_estimates
from validation.book import markets
from validation.book.tapes import DATA, quoted

DESIGNS = {
    "sixteenths": {"days": 2, "sigma": 0.32},
    "a short tape": {"days": 1, "trades_per_day": 300, "tick": 0.01, "bounce": 3.0},
    "one tick": {"days": 4, "tick": 0.01, "price": 8.0, "bounce": 0.5, "news": 0.1},
    "wide": {"days": 2, "tick": 0.01, "price": 300.0, "bounce": 12.0},
}


def own_markets(replicates=50):
    for name, design in DESIGNS.items():
        table = nj.study(replicates, model="book", **design).summary().drop(["value", "spread_plugin"])
        bias, covers = table["bias"] / table["truth"], table["coverage_90"]
        found = (f"{row} bias {bias[row]:+.1%}, covers {covers[row]:.0%}" for row in ("spread", "sigma"))
        print(f"{name}: {'; '.join(found)}; parameters cover {covers.drop(['spread', 'sigma']).mean():.0%}")


def with_sides(replicates=50):
    for name, design in DESIGNS.items():
        covers = []
        for seed in range(replicates):
            trades = nj.simulate(seed, model="book", **design)
            spread = nj.fit(trades.drop(columns=["bid", "ask"])).summary().loc["spread"]
            covers.append(spread["5%"] < 2 * (trades["price"] - trades["value"]).abs().mean() < spread["95%"])
        print(f"{name}, with sides: the spread's interval covers {np.mean(covers):.0%}")


def textbook_markets(seeds=range(1000, 1060)):
    rows = []
    for seed in seeds:
        trades = markets.textbook(seed)
        truth = (trades["ask"] - trades["bid"]).mean()
        spread = nj.fit(trades, prices_only=True, market="us_stocks").summary().loc["spread"]
        step = np.sqrt(np.square((trades["ask"] + trades["bid"]).diff() / 2).mean())
        rows.append((truth > step / 2, abs(spread["mean"] / truth - 1), spread["5%"] < truth < spread["95%"]))
    table = pd.DataFrame(rows, columns=["spread over half a step", "error", "covers"])
    print(table.groupby("spread over half a step").agg(["mean", "count"]).round(3))


def replicates():
    """A replicate's σ and spread over its fit's: by its own quotes, and by a fit to its prices."""
    rows = {}
    for tape in quoted():
        fit = nj.fit(tape.trades, prices_only=True, market=tape.market)
        again = fit.simulate(0)
        found = {
            by: nj.fit(again, prices_only=by == "prices", market=tape.market) for by in ("quotes", "prices")
        }
        ratios = {
            by: (each.summary()["mean"] / fit.summary()["mean"])[["spread", "sigma"]]
            for by, each in found.items()
        }
        rows[tape.name] = pd.concat(ratios)
    print(pd.DataFrame(rows).T.quantile([0, 0.1, 0.5, 0.9, 1]).round(2))
    print("Furthest:", pd.DataFrame(rows).apply(np.log).abs().idxmax(axis=1).to_dict())


def normal_law():
    """How far the default posterior's means lie from those of importance sampling, in the latter's sd."""
    errors = []
    for tape in list(quoted())[::3]:
        for count in (200, 2000):
            rough, fine = (
                nj.fit(
                    tape.trades[:count], prices_only=True, market=tape.market, tolerance=tolerance
                ).posterior
                for tolerance in (0.1, 0.05)
            )
            errors.append(np.abs(rough.mean - fine.mean) / fine.sd)
    print(f"The normal law: rms {np.sqrt(np.mean(np.square(errors))):.2f} sd, worst {np.max(errors):.1f}")


def dealers():
    for name in ("ibm_1990", "ibm_1999"):
        trades = pd.read_csv(DATA / "trades" / f"{name}.csv.gz", parse_dates=["time"])
        fits = {"prices": nj.fit(trades, prices_only=True), "all columns": nj.fit(trades)}
        kernel = classical_estimates(fits["prices"].tape, 0).at["realized_kernel", "sigma"]
        print(
            name,
            f"kernel {kernel:.3f}",
            {k: round(float(f.summary().at["sigma", "mean"]), 3) for k, f in fits.items()},
        )
        print(pd.DataFrame({k: f.spreads()["spread"] for k, f in fits.items()}).round(3))


def speed():
    tapes = list(quoted())
    start = time.process_time()
    for tape in tapes:
        nj.fit(tape.trades, prices_only=True, market=tape.market).summary()
    print(
        f"{sum(len(tape.trades) for tape in tapes) / (time.process_time() - start):,.0f} trades a CPU second"
    )


if __name__ == "__main__":
    for part in (own_markets, with_sides, textbook_markets, dealers, replicates, normal_law, speed):
        part()

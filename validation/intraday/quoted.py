"""On real tapes with the quotes hidden: half-hourly σ, spreads and their permanent part, against quotes."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import nsmm_jax as nj
from nsmm_jax.data import prepare
from nsmm_jax.intraday.methods import HORIZON
from nsmm_jax.intraday.sessions import Sessions
from nsmm_jax.measures import order_flow, realized
from nsmm_jax.measures.quoted import quotes, sides
from nsmm_jax.measures.sampling import Day, changes
from nsmm_jax.measures.sizes import sizes

FEWEST_TRADES = 15  # in an interval that is judged


def volatility_errors(fit, quoted):
    """The rms error of log σ. Short tapes use 5 minutes or 30 seconds for half hours, and thin ones days.

    The quotes' figure is the midpoint's realized variance, from 30 returns an interval, subsampled.
    """
    sessions, span = Sessions.of(quoted), quoted.seconds.sum()
    seconds = 1800 if span > 7000 else 300 if span > 1500 else 30
    seconds = seconds if len(quoted) * seconds / span >= 40 else quoted.market.session_seconds
    ours = fit.volatility(f"{seconds:g}s")["sigma"].to_numpy() ** 2 * seconds / quoted.market.year_seconds
    starts, rows = np.searchsorted(sessions.clock, sessions.divided(seconds)), []
    middle = np.log(pd.Series(quotes(quoted)[0]).ffill().bfill().to_numpy())
    for interval in np.flatnonzero(np.diff(starts) >= FEWEST_TRADES):
        part = slice(*starts[interval : interval + 2])
        prices = Day(sessions.clock[part] - sessions.clock[part.start], np.log(quoted.price[part]))
        if prices.seconds[-1] > 0.7 * seconds:
            row = {
                "quotes": realized.realized_variance(prices._replace(log_price=middle[part]), seconds / 30)
            }
            row["ours"] = ours[interval] * prices.seconds[-1] / seconds
            row["kernel"] = realized.parzen_variance(prices)
            rows.append(
                row | {f"{n} returns": realized.realized_variance(prices, seconds / n) for n in (6, 30)}
            )
    table = pd.DataFrame(rows)
    logs = np.log(table[(table > 0).all(axis=1)]) / 2
    return logs.drop(columns="quotes").sub(logs["quotes"], axis=0).pow(2).mean() ** 0.5


def permanent_errors(fit, quoted):
    """As shares of the effective spread. The quotes' figure is twice the midpoint's move over the horizon."""
    middle, side, tape = quotes(quoted)[0], sides(quoted), fit.tape
    last = np.searchsorted(quoted.day, quoted.day, side="right") - 1
    later = middle[np.minimum(np.arange(len(last)) + HORIZON, last)]
    truth, spread = np.nanmean(2 * side * (later - middle)), np.nanmean(2 * np.abs(quoted.price - middle))
    change, guess, ours = changes(tape, tape.price), sides(tape), fit.impact().loc["all"]
    estimates = {
        "ours": ours["permanent"],
        "glosten_harris": order_flow.glosten_harris(change, guess, sizes(tape.frame)).permanent,
        "mrr": order_flow.madhavan_richardson_roomans(change, guess).permanent,
        "var": order_flow.hasbrouck_var(change, guess).permanent,
    }
    errors = (pd.Series(estimates) - truth) / spread
    covers = float(ours["permanent_5%"] <= truth <= ours["permanent_95%"])
    return pd.Series({"truth": truth / spread, **errors.abs(), "our bias": errors["ours"], "covers": covers})


def spread_errors(fit, quoted):
    costs, found = pd.Series(2 * np.abs(quoted.price - quotes(quoted)[0])), {}
    sessions = Sessions.of(quoted)
    half_hours = sessions.since_open(sessions.clock) // 1800
    for name, table, groups in (
        ("days", fit.days(), quoted.day),
        ("half hours", fit.time_of_day(), half_hours),
    ):
        truth, kept = costs.groupby(groups).mean().to_numpy(), table["trades"] >= FEWEST_TRADES
        found[f"{name}: error"] = np.abs(table["spread"] / truth - 1)[kept].mean()
        found[f"{name}: covers"] = ((table["spread_5%"] <= truth) & (truth <= table["spread_95%"]))[
            kept
        ].mean()
    return pd.Series(found)


if __name__ == "__main__":
    if "NSMM_DATA" not in os.environ:
        print("Skipped: set NSMM_DATA to the folder of sample data.")
        sys.exit(0)
    folder, results = Path(os.environ["NSMM_DATA"]).parent / "quoted" / "tapes", {}
    for entry in pd.read_csv(folder / "tapes.csv").query("family != 'simulated'").itertuples():
        trades = pd.read_csv(folder / f"{entry.name}.csv.gz", parse_dates=["time"], date_format="ISO8601")
        quoted = prepare(trades, market=entry.market)
        fit, signed = (
            nj.fit(trades[["time", "price", "size", *more]], market=entry.market) for more in ([], ["side"])
        )
        scores = {
            "Error of log σ": volatility_errors(fit, quoted),
            "Error of the permanent part, from prices": permanent_errors(fit, quoted),
            "Error of the permanent part, with sides": permanent_errors(signed, quoted),
            "Spreads": spread_errors(fit, quoted),
        }
        for title, row in scores.items():
            results.setdefault(title, {})[entry.family, entry.name] = row
    for title, rows in results.items():
        families = pd.DataFrame(rows).T.groupby(level=0).mean().T
        print(title, families.assign(all=families.mean(axis=1)).T.round(2).to_string(), "", sep="\n")

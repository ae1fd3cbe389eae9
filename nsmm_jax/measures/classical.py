"""The classical estimators and the quotes' own figures, in the models' units, with standard errors."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from nsmm_jax.data import Tape
from nsmm_jax.data.stretches import even_stretches
from nsmm_jax.measures import order_flow, realized, spread_estimators
from nsmm_jax.measures.errors import Figures, errors_of_means, with_errors
from nsmm_jax.measures.gibbs import hasbrouck
from nsmm_jax.measures.local_level import local_level
from nsmm_jax.measures.quoted import quoted_costs, quotes, sides
from nsmm_jax.measures.sampling import Day, annual, bars, changes, days
from nsmm_jax.measures.sizes import sizes

BAR_SECONDS = 60.0
SPARSE_SECONDS = 300.0
BLOCK_SECONDS = 600.0  # the least that a block needs for bars and five-minute returns
GIBBS_TRADES = 50_000
GIBBS_STRETCH = 1_000
GIBBS_WORK = 10_000_000  # sweeps × trades
QUOTE_ROWS = {
    "quoted": "quoted_spread",
    "effective": "effective_spread",
    "realized": "realized_spread",
    "impact": "price_impact",
}
COLUMNS = ["sigma", "sigma_se", "spread", "spread_se", "permanent", "permanent_se"]


def classical_estimates(tape: Tape, seed: int = 0) -> pd.DataFrame:
    """A row per estimator: `sigma`, a year, and the full `spread` and its `permanent` part, in currency."""
    parts = [with_errors(_by_trade, tape), _gibbs(tape, seed), with_errors(_by_clock, tape, BLOCK_SECONDS)]
    return pd.concat([*parts, _order_flow(tape)]).reindex(columns=COLUMNS)


def quote_measures(tape: Tape) -> pd.DataFrame:
    """Like `classical_estimates`, from the quotes, as means over trades. It is empty without quotes."""
    costs = quoted_costs(tape)
    if costs.empty:
        return pd.DataFrame(columns=COLUMNS, dtype=float)
    costs = costs[list(QUOTE_ROWS)].rename(columns=QUOTE_ROWS)
    table = pd.DataFrame({"spread": costs.mean(), "spread_se": errors_of_means(costs.to_numpy())})
    table.loc["effective_spread", ["permanent", "permanent_se"]] = table.loc["price_impact"].to_numpy()
    return pd.concat([table, with_errors(_midpoint, tape, BLOCK_SECONDS)]).reindex(columns=COLUMNS)


def _by_trade(tape: Tape) -> Figures:
    kalman = local_level(changes(tape, np.log(tape.price)), tape.seconds)
    noise = np.sqrt(kalman.noise_variance) * tape.price.mean()
    return {
        "roll": (np.nan, spread_estimators.roll(changes(tape, tape.price))),
        "local_level": (annual(kalman.variance_rate, 1.0, tape), 2 * noise),
    }


def _by_clock(tape: Tape) -> Figures:
    level, minutes, by_day = tape.price.mean(), bars(tape, BAR_SECONDS), days(tape)
    return {
        "edge": (np.nan, spread_estimators.edge(minutes) * level),
        "corwin_schultz": (np.nan, spread_estimators.corwin_schultz(minutes) * level),
        "abdi_ranaldo": (np.nan, spread_estimators.abdi_ranaldo(minutes) * level),
        "realized_5min": (_volatility(tape, by_day, realized.realized_variance, SPARSE_SECONDS), np.nan),
        "two_scale": (_volatility(tape, by_day, realized.two_scale_variance, SPARSE_SECONDS), np.nan),
        "realized_kernel": (_volatility(tape, by_day, realized.parzen_variance), np.nan),
    }


def _midpoint(tape: Tape) -> Figures:
    by_day = days(tape, quotes(tape)[0])
    return {
        "midpoint_volatility": (_volatility(tape, by_day, realized.realized_variance, BAR_SECONDS), np.nan)
    }


def _volatility(tape: Tape, by_day: list[Day], variance: Callable[..., float], *settings: float) -> float:
    total = sum(variance(day, *settings) for day in by_day)
    return annual(total, sum(day.seconds[-1] for day in by_day), tape)


def _order_flow(tape: Tape) -> pd.DataFrame:
    change, side = changes(tape, tape.price), sides(tape)
    rows = {
        "glosten_harris": order_flow.glosten_harris(change, side, sizes(tape.frame)),
        "madhavan_richardson_roomans": order_flow.madhavan_richardson_roomans(change, side),
        "hasbrouck_var": order_flow.hasbrouck_var(change, side),
    }
    return pd.DataFrame(list(rows.values()), list(rows))


def _gibbs(tape: Tape, seed: int) -> pd.DataFrame:
    """Posterior means and sds; on a long tape, from evenly spaced stretches of it."""
    returns, row = changes(tape, np.log(tape.price)), {}
    if len(returns) > GIBBS_TRADES:
        rows = even_stretches(len(returns), GIBBS_TRADES // GIBBS_STRETCH, GIBBS_STRETCH)
        returns = np.where(np.arange(GIBBS_STRETCH) > 0, returns[rows], np.nan).ravel()
    if np.count_nonzero(np.nan_to_num(returns)) >= 2:
        draws = hasbrouck(returns, min(GIBBS_WORK // len(returns), 1000), seed)
        sigma = np.sqrt(draws.variance) * annual(np.sum(~tape.opens), tape.seconds.sum(), tape)
        spread = 2 * draws.half_spread * tape.price.mean()
        row = {
            "sigma": sigma.mean(),
            "sigma_se": sigma.std(),
            "spread": spread.mean(),
            "spread_se": spread.std(),
        }
    return pd.DataFrame(row, ["hasbrouck_gibbs"])

"""The classical estimators and the quotes' own figures, in the models' units."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from nsmm_jax.data import Tape
from nsmm_jax.data.stretches import even_stretches
from nsmm_jax.measures import realized, spread_estimators
from nsmm_jax.measures.gibbs import hasbrouck
from nsmm_jax.measures.local_level import local_level
from nsmm_jax.measures.quoted import quoted_costs, quotes
from nsmm_jax.measures.sampling import Day, annual, bars, changes, days

BAR_SECONDS = 60.0
SPARSE_SECONDS = 300.0
GIBBS_TRADES = 50_000
GIBBS_STRETCH = 1_000
GIBBS_WORK = 10_000_000  # sweeps × trades


def classical_estimates(tape: Tape, seed: int = 0) -> pd.DataFrame:
    """A row per estimator: `sigma`, a year, and the full `spread`, in currency, where it gives them."""
    level, seconds, minutes = tape.price.mean(), tape.seconds.sum(), bars(tape, BAR_SECONDS)
    returns, by_day = changes(tape, np.log(tape.price)), days(tape)
    kalman = local_level(returns, tape.seconds)
    half_spread, step_variance = _gibbs(returns, seed)
    rows = {
        "roll": (np.nan, spread_estimators.roll(changes(tape, tape.price))),
        "hasbrouck_gibbs": (
            annual(step_variance * np.sum(~tape.opens), seconds, tape),
            2 * half_spread * level,
        ),
        "edge": (np.nan, spread_estimators.edge(minutes) * level),
        "corwin_schultz": (np.nan, spread_estimators.corwin_schultz(minutes) * level),
        "abdi_ranaldo": (np.nan, spread_estimators.abdi_ranaldo(minutes) * level),
        "local_level": (annual(kalman.variance_rate, 1.0, tape), 2 * np.sqrt(kalman.noise_variance) * level),
        "realized_5min": (_volatility(tape, by_day, realized.realized_variance, SPARSE_SECONDS), np.nan),
        "two_scale": (_volatility(tape, by_day, realized.two_scale_variance, SPARSE_SECONDS), np.nan),
        "realized_kernel": (_volatility(tape, by_day, realized.parzen_variance), np.nan),
    }
    return pd.DataFrame.from_dict(rows, orient="index", columns=["sigma", "spread"])


def quote_measures(tape: Tape) -> pd.DataFrame:
    """Like `classical_estimates`, from the quotes, as means over trades. It is empty without quotes."""
    costs = quoted_costs(tape)
    if costs.empty:
        return pd.DataFrame(columns=["sigma", "spread"], dtype=float)
    volatility = _volatility(tape, days(tape, quotes(tape)[0]), realized.realized_variance, BAR_SECONDS)
    rows = {
        "quoted_spread": (np.nan, costs["quoted"].mean()),
        "effective_spread": (np.nan, costs["effective"].mean()),
        "realized_spread": (np.nan, costs["realized"].mean()),
        "price_impact": (np.nan, costs["impact"].mean()),
        "midpoint_volatility": (volatility, np.nan),
    }
    return pd.DataFrame.from_dict(rows, orient="index", columns=["sigma", "spread"])


def _volatility(tape: Tape, by_day: list[Day], variance: Callable[..., float], *settings: float) -> float:
    total = sum(variance(day, *settings) for day in by_day)
    return annual(total, sum(day.seconds[-1] for day in by_day), tape)


def _gibbs(returns: np.ndarray, seed: int) -> tuple[float, float]:
    """Posterior means; on a long tape, from evenly spaced stretches of it."""
    if len(returns) > GIBBS_TRADES:
        rows = even_stretches(len(returns), GIBBS_TRADES // GIBBS_STRETCH, GIBBS_STRETCH)
        returns = np.where(np.arange(GIBBS_STRETCH) > 0, returns[rows], np.nan).ravel()
    if np.count_nonzero(np.nan_to_num(returns)) < 2:
        return np.nan, np.nan
    draws = hasbrouck(returns, min(GIBBS_WORK // len(returns), 1000), seed)
    return draws.half_spread.mean(), draws.variance.mean()

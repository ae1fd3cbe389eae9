"""A panel's columns for what happened within the day."""

import numpy as np

from nsmm_jax.fitting.result import Fit
from nsmm_jax.runtime.digits import Z_95


def intraday_columns(fit: Fit) -> dict[str, float]:
    """The parts of σ and of the spread, and both in the first and the last half hour."""
    days, by_time, parts = fit.days(), fit.time_of_day("30min"), fit.impact(buckets=()).loc["all"]
    sigma, row = fit.mean_sigma, {"jumps": float(days["jumps"].sum())}
    seconds = np.bincount(fit.tape.day, fit.tape.seconds)
    jump_share = (seconds @ days["jump"] ** 2) / (seconds @ days["sigma"] ** 2)
    row |= {"sigma_continuous": sigma * np.sqrt(1 - jump_share), "sigma_jump": sigma * np.sqrt(jump_share)}
    for name in ("sigma", "spread"):
        row |= {f"{name}_opening": by_time[name].iloc[0], f"{name}_closing": by_time[name].iloc[-1]}
    for name in ("permanent", "transitory"):
        error = (parts[f"{name}_95%"] - parts[name]) / Z_95
        row |= {f"spread_{name}": parts[name], f"spread_{name}_sd": error, f"spread_{name}_robust_sd": error}
    return row

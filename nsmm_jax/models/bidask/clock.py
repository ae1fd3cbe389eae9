"""The bid-ask model's clock: how a tape's variance is shared among its gaps.

A gap of g typical gaps at time of day u gets a share in proportion to

    g^clock_power × (1 + opening / (1 + u / OPENING_SPAN)).

A power of 1 is calendar time. A power of 0 counts trades, so that volatility clusters as trading does.
The shares are scaled to sum to the tape's length, which makes σ the whole intraday volatility.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from nsmm_jax.models.base import Params, Trades
from nsmm_jax.runtime.native import log

OPENING_SPAN = 0.005  # of a session: two minutes on a US exchange
SHORTEST_GAP = 1e-4 / (252 * 23_400)  # a tenth of a millisecond, in years

# The mean share is needed at any power. Its log is smooth, so a polynomial through these holds it.
POWERS = (1 - np.cos(np.linspace(0, np.pi, 7))) / 2
TO_COEFFICIENTS = np.linalg.inv(np.vander(POWERS))


def clock_constants(trades: Trades) -> Params:
    """All that the clock needs to know of a tape's times. NumPy arrays stay so, and compile nothing."""
    gap, within = trades["gap"], ~trades["opens"]
    xp = gap.__array_namespace__()
    count = xp.maximum(within.sum(), 1)
    typical = xp.maximum(gap.sum() / count, SHORTEST_GAP)
    # Trades with one time stamp are, on average, a third of the stamps' resolution apart.
    tied = xp.maximum(xp.where(gap > 0, gap, typical).min() / 3, SHORTEST_GAP)
    constants = {"typical_gap": typical, "tied_gap": tied}
    shares = xp.exp(POWERS[:, None] * xp.log((gap + tied) / typical))
    for part, weight in {"steady": within, "opening": within * _nearness_to_open(trades)}.items():
        log_means = xp.log(xp.maximum(shares @ weight / count, 1e-300))
        constants |= {f"{part}_{k}": term for k, term in enumerate(TO_COEFFICIENTS @ log_means)}
    return constants


def log_gap(params: Params, trade: Trades) -> Array:
    """log g: the gap before `trade`, in typical gaps."""
    return log((trade["gap"] + params["tied_gap"]) / params["typical_gap"])


def years_per_share(params: Params) -> Array:
    def mean_share(part: str) -> Array:
        coefficients = jnp.stack([params[f"{part}_{k}"] for k in range(len(POWERS))])
        return jnp.exp(jnp.polyval(coefficients, params["clock_power"]))

    return params["typical_gap"] / (mean_share("steady") + params["opening"] * mean_share("opening"))


def business_years(params: Params, trade: Trades) -> Array:
    """The gap before `trade` on this clock. `params` holds `years_per_share`."""
    profile = 1 + params["opening"] * _nearness_to_open(trade)
    share = jnp.exp(params["clock_power"] * log_gap(params, trade)) * profile
    return jnp.where(trade["opens"], 0.0, share * params["years_per_share"])


def _nearness_to_open(trade: Trades) -> Array:
    return 1 / (1 + trade["time_of_day"] / OPENING_SPAN)

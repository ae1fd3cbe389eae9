"""How much of the spread stays in the value, and how much the other side of the trade keeps.

What the other side keeps is the price less the value some trades later, signed by the trade's side. The side
is hidden, so this is regressed on its expectation given the trades so far. Later news is independent of that
expectation, and the slope is unbiased where the model's probabilities are right. Signing trades by the last
price change, as if that were their side, is not.
"""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import pandas as pd
from scipy.special import erf

from nsmm_jax.data import Tape
from nsmm_jax.intraday.bands import normal_ends, ratios
from nsmm_jax.intraday.sessions import interval_seconds
from nsmm_jax.measures.sizes import size_ranges, sizes
from nsmm_jax.runtime.errors import require_count

# The sd of the permanent share when nothing is known of the sides, from errors in the model's probabilities.
# It is about what real tapes show, when their quotes are hidden.
UNKNOWN_SIDES = 0.2

Horizon = int | str | timedelta


def impact_table(
    tape: Tape,
    values: pd.DataFrame,
    spread_doubt: float,
    horizon: Horizon,
    buckets: Sequence[float],
    level: float,
) -> pd.DataFrame:
    """A row for all trades and for each range of sizes. `spread_doubt` is the spread's relative sd."""
    spread, value = values["spread"].to_numpy(), values["filtered"].to_numpy()
    side, later = _expected_sides(tape, values), _later(tape, horizon)
    misjudged = UNKNOWN_SIDES * (1 - np.mean(side**2))
    side = side * (later > np.arange(len(tape)))
    kept, charged = 2 * side * (tape.price - value[later]), side**2 * spread
    sized = np.flatnonzero(~np.isnan(size := sizes(tape.frame)))
    labels, place = size_ranges(size[sized], buckets)
    # Each trade counts in group 0, and again in that of its size.
    rows, group = np.append(np.arange(len(tape)), sized), np.append(np.zeros(len(tape), int), place + 1)
    mean, mean_se = ratios(spread[rows], np.ones(len(rows)), group)
    share, share_se = ratios(kept[rows], charged[rows], group)
    share_se = np.hypot(share_se, misjudged)

    # The transitory part is measured from prices, so an error in the spread falls on the permanent part.
    parts = {
        "spread": (mean, np.hypot(mean_se, spread_doubt * mean)),
        "permanent": (
            (1 - share) * mean,
            np.hypot(np.hypot(share_se, spread_doubt) * mean, (1 - share) * mean_se),
        ),
        "transitory": (share * mean, np.hypot(share_se * mean, share * mean_se)),
        "permanent_share": (1 - share, np.hypot(share_se, share * spread_doubt)),
    }
    table = {"trades": np.bincount(group)}
    for name, (middle, se) in parts.items():
        table |= {name: middle} | {f"{name}_{end}": middle + z * se for end, z in normal_ends(level).items()}
    return pd.DataFrame(table, pd.Index(["all", *labels], name="size"))


def _expected_sides(tape: Tape, values: pd.DataFrame) -> np.ndarray:
    """From −1 to 1. For a model with no sides, a buy is a trade above the value."""
    if "buy" in values:
        return 2 * values["buy"].to_numpy() - 1
    above, sd = tape.price - values["filtered"].to_numpy(), values["filtered_sd"].to_numpy()
    return erf(above / np.maximum(sd, 1e-6 * tape.tick) / np.sqrt(2))


def _later(tape: Tape, horizon: Horizon) -> np.ndarray:
    """The row at the horizon after each, or the last before the tape next opens."""
    rows = np.arange(len(tape))
    if isinstance(horizon, str | timedelta):
        elapsed = np.cumsum(tape.seconds)
        rows = (
            np.searchsorted(elapsed, elapsed + interval_seconds(horizon, "horizon") + 1e-7, side="right") - 1
        )
    else:
        require_count("horizon", horizon, 1, 1_000_000)
        rows = rows + horizon
    last = np.append(np.flatnonzero(tape.opens)[1:], len(tape)) - 1
    return np.minimum(rows, last[np.cumsum(tape.opens) - 1])

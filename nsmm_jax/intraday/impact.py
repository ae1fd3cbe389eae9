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
from nsmm_jax.intraday.bands import Groups, normal_band
from nsmm_jax.intraday.sessions import interval_seconds
from nsmm_jax.measures.sizes import Buckets, size_ranges, sizes
from nsmm_jax.runtime.errors import require_count

# The sd of the permanent share when nothing is known of the sides, from errors in the model's probabilities.
# It is about what real tapes show, when their quotes are hidden.
UNKNOWN_SIDES = 0.2

Horizon = int | str | timedelta


class Parts:
    """The spread's parts, for all trades and for each range of sizes. `doubt` is the spread's relative sd."""

    def __init__(self, tape: Tape, values: pd.DataFrame, doubt: float, buckets: Buckets) -> None:
        self.tape, self.doubt, self.side = tape, doubt, _expected_sides(tape, values)
        self.spread, self.value = values["spread"].to_numpy(), values["filtered"].to_numpy()
        sized = np.flatnonzero(~np.isnan(size := sizes(tape.frame)))
        labels, place = size_ranges(size[sized], buckets)
        self.index = pd.Index(["all", *labels], name="size")
        # Each trade counts in group 0, and again in that of its size.
        self.rows = np.append(np.arange(len(tape)), sized)
        self.groups = Groups(np.append(np.zeros(len(tape), int), place + 1))
        self.mean_spread = self.groups.ratios(self.spread[self.rows], np.ones(len(self.rows)))

    def at(self, horizon: Horizon) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Each part by group, with its standard error."""
        later, (mean, mean_se) = _later(self.tape, horizon), self.mean_spread
        side = self.side * (later > np.arange(len(later)))
        kept, charged = 2 * side * (self.tape.price - self.value[later]), side**2 * self.spread
        share, share_se = self.groups.ratios(kept[self.rows], charged[self.rows])
        share_se = np.hypot(share_se, UNKNOWN_SIDES * (1 - np.mean(self.side**2)))
        # The transitory part is measured from prices, so an error in the spread falls on the permanent part.
        permanent_se = np.hypot(np.hypot(share_se, self.doubt) * mean, (1 - share) * mean_se)
        return {
            "spread": (mean, np.hypot(mean_se, self.doubt * mean)),
            "permanent": ((1 - share) * mean, permanent_se),
            "transitory": (share * mean, np.hypot(share_se * mean, share * mean_se)),
            "permanent_share": (1 - share, np.hypot(share_se, share * self.doubt)),
        }

    def table(self, horizon: Horizon, level: float) -> pd.DataFrame:
        table = {"trades": self.groups.counts}
        for name, (middle, se) in self.at(horizon).items():
            table |= {name: middle, **normal_band(f"{name}_", middle, se, level)}
        return pd.DataFrame(table, self.index)

    def response(self, after: Sequence[int], level: float) -> pd.DataFrame:
        """The value moves by half the permanent part of a full spread."""
        move, se = np.stack([self.at(each)["permanent"] for each in after], axis=-1).reshape(2, -1) / 2
        index = pd.MultiIndex.from_product([self.index, after], names=["size", "after"])
        return pd.DataFrame({"response": move, **normal_band("", move, se, level)}, index)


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

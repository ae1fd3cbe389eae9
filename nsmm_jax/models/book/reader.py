"""From trades to the midpoint and the spread at each: measured where there are quotes, else estimated."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from nsmm_jax.measures.quoted import FARTHEST, near_quotes
from nsmm_jax.models.base import Params, Trades
from nsmm_jax.models.book.clues import Clues, clues
from nsmm_jax.models.book.forward import NO_BELIEF
from nsmm_jax.models.book.memory import Memory, recur
from nsmm_jax.models.book.midpoint import Offset, inputs, learnt, offset
from nsmm_jax.models.book.moves import HABIT
from nsmm_jax.models.book.passes import filter_sides
from nsmm_jax.models.book.volatility import without_strays

BLOCK = 32_768  # trades read at once, which bounds the memory
# Limits on the sd of a wide spread's log. The law can read a tape that differently with sides and without,
# and however vague the bounce, the size of price changes bounds the spread.
NARROWEST, WIDEST = 0.08, 0.4
AHEAD = (1, 4)  # spans of the later trades that the smoother heeds
SOON = 0.05  # seconds


class Estimates(NamedTuple):
    """[trade], in ticks, given the trades up to each."""

    midpoint: np.ndarray
    variance: np.ndarray  # of the midpoint
    spread: np.ndarray  # E[2 |price − midpoint|]
    buy: np.ndarray  # the probability that the trade is a buy
    log_likelihood: np.ndarray


def has_quotes(trades: Trades) -> np.ndarray:
    return np.isfinite(trades["bid"] + trades["ask"])


def estimated_spread(law: Offset, unit: np.ndarray, price: np.ndarray) -> np.ndarray:
    """Quotes would show a very remote print to be an error, so no trade's mean cost comes near such a one."""
    return np.minimum(2 * law.distance * unit, 1.2 * np.maximum(FARTHEST * price, 2 * unit))


class Reader:
    """Takes a tape's covariates in order, in any number of calls."""

    def __init__(self, params: Params) -> None:
        self.params = params
        self._belief, self._memory = NO_BELIEF, Memory()
        self._usual_quoted: float | None = None

    def read(self, trades: Trades) -> Estimates:
        quoted = trades["ask"] - trades["bid"]
        if self._usual_quoted is None and np.isfinite(quoted).any():
            self._usual_quoted = float(np.nanmedian(quoted))
        starts = range(0, len(quoted), BLOCK)
        blocks = [
            self._read({name: x[start : start + BLOCK] for name, x in trades.items()}) for start in starts
        ]
        return Estimates(*map(np.concatenate, zip(*blocks, strict=True)))

    def clues(self, trades: Trades) -> tuple[Clues, np.ndarray]:
        """Of the next block, with each trade's log-likelihood."""
        sides, log_likelihood, _ = filter_sides(self.params, trades, self._belief)
        self._belief, self._memory = sides[-1].sum(0), Memory(self._memory.ends)
        return clues(trades, sides, self.params, self._memory), log_likelihood

    def _read(self, trades: Trades) -> Estimates:
        (found, log_likelihood), price = self.clues(trades), trades["price"]
        law = offset(learnt(), inputs(found))
        midpoint = (trades["bid"] + trades["ask"]) / 2
        quoted, near = has_quotes(trades), near_quotes(price, midpoint, self._usual_quoted or 0.0)
        cost = np.where(near, 2 * np.abs(price - midpoint), 0.0)
        # A print far from its quotes is an error and no cost, so it counts as an ordinary trade.
        usual_cost = self._memory.fading_mean(cost, near, HABIT, self._usual_quoted or 0.0)
        above = np.where(near, price - midpoint, 0.0)
        return Estimates(
            midpoint=np.where(near, midpoint, price - np.minimum(law.mean * found.unit, price / 2)),
            variance=np.where(near, 1 / 12, law.variance * found.unit**2),  # quotes are rounded to the tick
            spread=np.where(
                near, cost, np.where(quoted, usual_cost, estimated_spread(law, found.unit, price))
            ),
            buy=np.select(
                [trades["side"] != 0, np.abs(above) > 1e-4],
                [trades["side"] > 0, above > 0],
                law.sides[0] + law.sides[1] / 2,
            ),
            log_likelihood=log_likelihood,
        )


def hindsight_terms(estimates: Estimates, trades: Trades) -> np.ndarray:
    """[term, trade]: what may correct a filtered midpoint once the later trades of its day are known."""
    midpoint, variance = without_strays(estimates.midpoint, trades["opens"]), estimates.variance
    goes_on = np.append(~trades["opens"][1:], False)
    rises = np.append(np.diff(midpoint), 0.0) * goes_on
    terms = []
    for span in AHEAD:
        # As in Kalman's smoother, a later revision counts by the share of it that could be present error.
        revision = recur(goes_on[::-1] * (1 - 1 / span), rises[::-1])[::-1]
        usual = uniform_filter1d(revision**2, 101).clip(0)
        terms.append(revision * variance / (variance + usual + 0.3 * revision**2))
    # Where trades come one at a time and their sides are known, later ones have little to add.
    bursts = uniform_filter1d(1.0 * (trades["seconds"] < SOON), 301)
    return np.vstack(
        [np.array(terms) * factor for factor in (1, bursts, np.abs(trades["side"]) * (1 - bursts) ** 4)]
    )


def smoothed(estimates: Estimates, trades: Trades) -> tuple[np.ndarray, np.ndarray]:
    """The midpoint's mean and variance given the whole day, by a learnt regression on `hindsight_terms`."""
    *slopes, kept = learnt()["hindsight"]
    measured = has_quotes(trades)
    correction = np.where(measured, 0.0, slopes @ hindsight_terms(estimates, trades))
    midpoint = without_strays(estimates.midpoint, trades["opens"]) + correction
    return midpoint, estimates.variance * np.where(measured, 1.0, kept)


def wide(ticks: np.ndarray) -> float:
    """The share of the mean of `ticks` that is beyond one tick."""
    return 1 - 1 / max(ticks.mean(), 1)


def doubt_terms(spread: np.ndarray, trades: Trades) -> np.ndarray:
    """What the squared error of a tape's mean `spread` grows with.

    A spread of one tick is plain to see. A wider one is not: least of all without sides, where trades come
    in bursts, or on a short tape.
    """
    unstated, bursts = np.mean(trades["side"] == 0) ** 2, np.mean(trades["log_gap"] < -4)
    moves = int(np.count_nonzero(trades["change"]))
    return np.array([1, unstated * wide(spread) ** 2, bursts * wide(spread) ** 2, 1 / (200 + moves)])


def unidentified(spread: np.ndarray, trades: Trades, bounce_sd: float) -> float:
    """The sd of the log of the mean spread that more trades would not remove.

    It is that of the errors on held-out tapes, or that of the log of the fitted `bounce` if this is larger,
    as it is where the value moves by many spreads between trades.
    """
    estimated = spread @ ~has_quotes(trades) / max(spread.sum(), 1e-300)
    held_out = np.sqrt(learnt()["doubt"] @ doubt_terms(spread, trades))
    # Where prices seldom move by more than a tick, no wider spread can hide in them.
    moves = np.abs(trades["change"][trades["change"] != 0])
    hidden = np.clip(bounce_sd, NARROWEST, WIDEST) * wide(moves) if len(moves) else 0.0
    return float(estimated * max(held_out, hidden))

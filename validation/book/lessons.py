"""Each example tape as the midpoint's law sees it after a fit, beside what its quotes say."""

from typing import NamedTuple

import numpy as np

import nsmm_jax as nj
from nsmm_jax.models.book.midpoint import Inputs, inputs, offset
from nsmm_jax.models.book.reader import Estimates, Reader, estimated_spread
from validation.book.network import Targets
from validation.book.tapes import FAMILIES, Example, examples

VARIANT, SHORT = 0.4, 0.4  # the weight of such a lesson, against 1
FAMILY_WEIGHTS = {
    "order books": 5.0,
    "textbook": 3.5,
    "other models": 1.5,
    "dealers": 1.5,
}  # each of the others has its size to the power 0.3


class Lesson(NamedTuple):
    example: Example
    sides: bool
    trades: dict
    given: Inputs
    targets: Targets
    habits: int  # the first clues, which are the market's habits

    @property
    def unit(self):
        return 0.5 / self.given.half_tick

    def estimates(self, numbers):
        law, none = offset(numbers, self.given), np.zeros(len(self.unit))
        midpoint, spread = (
            self.trades["price"] - law.mean * self.unit,
            estimated_spread(law, self.unit, self.trades["price"]),
        )
        return Estimates(midpoint, law.variance * self.unit**2, spread, none, none)


def lesson(example, sides, rng):
    frame = example.trades
    seen = frame.drop(columns=["bid", "ask"] if sides else ["bid", "ask", "side"])
    if sides and not example.scored and rng.random() < 1 / 3:
        at_random, in_turn = rng.random(len(seen)), (np.arange(len(seen)) / len(seen) + rng.random()) % 1
        seen["side"] *= (in_turn if rng.random() < 0.25 else at_random) > rng.choice([0.1, 0.3, 0.6, 0.85])
    fit = nj.fit(seen, "book", market=example.market, tick=example.tick)
    clues = Reader(fit.centre).clues(fit.covariates)[0]

    midpoint = (frame["bid"] + frame["ask"]) / 2
    limit = np.maximum(0.01 * frame["price"], 4 * (frame["ask"] - frame["bid"]).median() or np.inf)
    midpoint = midpoint.where(2 * (frame["price"] - midpoint).abs() < limit)
    averages = (frame["price"].ewm(span=2**k).mean() for k in range(1, 6))
    best = min(np.sqrt(np.square(average - midpoint).mean()) for average in averages)
    away, unit = (frame["price"] - midpoint).to_numpy(), clues.unit * fit.tick
    usable = np.isfinite(away) * unit
    targets = (np.nan_to_num(away) / unit, usable / np.nanmean(np.abs(away)), usable / best)
    targets = Targets(*targets, fit.covariates["log_size"])
    return Lesson(example, sides, fit.covariates, inputs(clues), targets, len(clues.habits))


def all_lessons():
    rng = np.random.default_rng(0)
    return [lesson(example, sides, rng) for example in examples() for sides in (False, True)]


def weights(lessons, used):
    """Small families count for nearly as much as large ones."""
    examples = [lesson.example for lesson in lessons]
    family = np.array([example.family for example in examples])
    weight = used * np.array(
        [1.0 if each.scored else VARIANT * SHORT ** ("short" in each.name) for each in examples]
    )
    for name in set(family[used]):
        total = weight[family == name].sum()
        weight[family == name] *= (total**0.3 if name in FAMILIES else FAMILY_WEIGHTS[name]) / total
    return weight

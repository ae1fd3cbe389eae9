"""Each example tape as the midpoint's law sees it after a fit, beside what its quotes say."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import nsmm_jax as nj
from nsmm_jax.models.book.midpoint import Inputs, inputs, offset
from nsmm_jax.models.book.reader import Estimates, Reader, estimated_spread
from validation.book.network import Targets
from validation.book.tapes import Example, examples

# What the lessons of a family count for together, however many they are.
SCORED, VARIANTS = 2.0, 1.6
OTHERS = {
    "sparse": 3.9,
    "dealers": 2.0,
    "textbook": 5.5,
    "order books": 5.0,
    "queued books": 5.0,
    "thin books": 6.0,
    "other models": 1.5,
}
SHORT = 0.5  # a short tape's weight, against another of its family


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
    table = pd.DataFrame([lesson.example for lesson in lessons])
    weight = used * SHORT ** table["name"].str.contains("short")
    together = np.where(table["scored"], SCORED, table["family"].map(OTHERS).fillna(VARIANTS))
    return (
        (together * weight / weight.groupby([table["family"], table["scored"]]).transform("sum"))
        .fillna(0)
        .to_numpy()
    )

"""Stochastic gradient descent for the numbers of `nsmm_jax.models.book.midpoint`."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from nsmm_jax.models.book.midpoint import Inputs, offset

WIDTH = 13  # sigmoids
GROUPS, GROUP, SPAN = 48, 48, 1500  # a step sees groups of trades, each from a span of one tape


class Targets(NamedTuple):
    """[trade]. `per_spread` and `per_average` are 0 where the quote is unusable."""

    offset: np.ndarray  # price − midpoint, in the clues' unit
    per_spread: np.ndarray  # that unit, over the tape's mean distance from the midpoint
    per_average: np.ndarray  # and over the error of the best moving average
    log_size: np.ndarray


class Settings(NamedTuple):
    steps: int = 6000
    rate: float = 0.025
    decay: float = 1.5e-4  # on the squares of the numbers
    knee: float = 0.08  # the relative error of a group beyond which its loss is straight
    blur: float = 0.35  # sd of the noise on a market's habits, lest the law tell tapes apart by them
    groups: float = 1.5  # weights of the losses beside that of each trade's spread
    size: float = 1.0
    value: float = 0.1
    side: float = 0.2
    variance: float = 0.03


def loss(numbers, given, targets, settings):
    law, distance, usable = offset(numbers, given, jnp), jnp.abs(targets.offset), targets.per_spread > 0
    # Poisson's deviance is least at the mean, whatever the law.
    each = targets.per_spread * (law.distance - distance * jnp.log(law.distance + 1e-6))
    errors = (targets.per_spread * (law.distance - distance)).reshape(GROUPS, GROUP)
    groups, by_size = errors.mean(1), (errors * targets.log_size.reshape(GROUPS, GROUP)).mean(1)
    miss = law.mean - targets.offset
    value = 18 * jnp.sqrt(1 + jnp.square(miss * targets.per_average / 3))
    side = jnp.where(distance < 1e-5, law.sides[1], jnp.where(targets.offset > 0, law.sides[0], law.sides[2]))
    variance = jnp.log(law.variance) + 50 * jnp.log1p(jax.lax.stop_gradient(miss) ** 2 / law.variance / 50)
    squares = sum(
        weight * jnp.sum(numbers[name] ** 2) for name, weight in (("even", 1), ("odd", 0.3), ("out", 0.3))
    )
    return (
        each.mean()
        + settings.groups * jnp.sqrt(groups**2 + settings.knee**2).mean()
        + settings.size * jnp.sqrt(by_size**2 + 0.003).mean()
        + settings.value * value.mean()
        + jnp.mean(usable * (settings.variance * variance - settings.side * jnp.log(side + 1e-9)))
        + settings.decay * (squares + 2 * jnp.sum(numbers["even"][0] ** 2))
    )


@jax.jit
def _descend(key, table, habits, centre, scale, batches, settings, sizes):
    """Adam. `table` has a row for each trade, and `sizes` are empty arrays that say how it splits."""
    even, odd, walks = (len(size) for size in sizes)
    keys = jax.random.split(key, 4)
    numbers = {
        "even": (0.08 * jax.random.normal(keys[0], (1 + WIDTH, even))).at[0].set(0),
        "even_at_zero": jnp.zeros(1 + WIDTH),
        "odd": 0.2 * jax.random.normal(keys[1], (1 + WIDTH, odd)),
        "out": 0.1 * jax.random.normal(keys[2], (4 + walks, WIDTH)),
        "out_at_zero": jnp.array([-0.7, 1, -1, -1] + [-2.5] * walks),
    }

    def step(state, batch):
        (numbers, mean, square), (count, rows) = state, batch
        parts = jnp.split(table[rows].T, np.cumsum([even, odd, walks, 2]))
        noise = jax.random.normal(jax.random.fold_in(keys[3], count), (even, GROUPS)).repeat(GROUP, 1)
        standard = (parts[0] - centre[:, None]) / scale[:, None] + settings.blur * habits[:, None] * noise
        slope = jax.grad(loss)(
            numbers, Inputs(standard, *parts[1:3], *parts[3]), Targets(*parts[4]), settings
        )
        length = jnp.sqrt(sum(jnp.sum(each**2) for each in slope.values()))
        slope = jax.tree.map(lambda each: each / jnp.maximum(length / 3, 1), slope)
        mean = jax.tree.map(lambda old, new: 0.9 * old + 0.1 * new, mean, slope)
        square = jax.tree.map(lambda old, new: 0.99 * old + 0.01 * new**2, square, slope)
        rate = settings.rate * jnp.minimum(count / 30, 1 - count / len(batches)) * jnp.sqrt(1 - 0.99**count)
        numbers = jax.tree.map(lambda x, m, s: x - rate * m / (jnp.sqrt(s) + 1e-8), numbers, mean, square)
        return (numbers, mean, square), None

    zeros = jax.tree.map(jnp.zeros_like, numbers)
    numbers = jax.lax.scan(step, (numbers, zeros, zeros), (1 + jnp.arange(len(batches)), batches))[0][0]
    slopes = numbers["even"] / scale
    return numbers | {"even": slopes, "even_at_zero": numbers["even_at_zero"] - slopes @ centre}


class Learner:
    """Holds every lesson's trades in one table, so that all the folds share a compilation."""

    def __init__(self, lessons):
        self.lengths = np.array([len(lesson.targets.offset) for lesson in lessons])
        self.starts = np.cumsum(self.lengths) - self.lengths
        self.rows = np.concatenate(
            [np.vstack([*each.given, *each.targets], dtype="f4").T for each in lessons]
        )
        self.table, self.sizes = jnp.asarray(self.rows), [np.zeros((len(x), 0)) for x in lessons[0].given[:3]]
        self.habits = np.float32(np.arange(len(self.sizes[0])) < lessons[0].habits)

    def learn(self, weights, settings=Settings(), seed=0):  # noqa: B008
        """The numbers that suit the lessons, which count by their `weights`."""
        rng = np.random.default_rng(seed)
        tapes = rng.choice(len(weights), (settings.steps, GROUPS), p=weights / weights.sum())
        spans = np.minimum(self.lengths[tapes], SPAN)
        starts = self.starts[tapes] + rng.integers(0, self.lengths[tapes] - spans + 1)
        rows = starts[..., None] + (rng.random((*tapes.shape, GROUP), "f4") * spans[..., None]).astype("i4")
        even = self.rows[rows[:200, :, 0].ravel(), : len(self.habits)]
        batches = rows.reshape(settings.steps, -1).astype("i4")
        arguments = (self.table, self.habits, even.mean(0), even.std(0) + 1e-6, batches, settings, self.sizes)
        return jax.tree.map(np.asarray, _descend(jax.random.key(seed), *arguments))

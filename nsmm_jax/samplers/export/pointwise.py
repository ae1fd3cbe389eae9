"""The log-likelihood of each stretch of a tape, given the trades before it, at each of a fit's draws."""

import dataclasses
from collections.abc import Iterable

import numpy as np

from nsmm_jax.data import Tape
from nsmm_jax.fitting.filters import filter_for
from nsmm_jax.fitting.result import Fit
from nsmm_jax.lattice.extrapolation import extrapolated, guarded_limit, limit
from nsmm_jax.lattice.filter import Filter, named
from nsmm_jax.models.base import Trades, nearest_tick
from nsmm_jax.models.book.model import Book
from nsmm_jax.posterior.likelihood import SCORES, VALUE, Anchored, Likelihood
from nsmm_jax.posterior.space import Space
from nsmm_jax.runtime.errors import InputError
from nsmm_jax.runtime.progress import progress

FEWEST_STRETCHES, MOST_STRETCHES = 200, 4000
LONGEST = 100  # trades: ArviZ 0.23 weighs models by a stretch's likelihood, which must not underflow
EXACT_TRADES = 2000  # a longer tape is filtered at the centre alone, and a sample of this size at each draw
MOST_BY_TRADE = 5_000_000  # draws × trades
AT_ONCE = 50  # draws


def on_grid(tape: Tape) -> Tape:
    """With prints between ticks rounded, as the lattice models see them. The same tape if it has none."""
    price = nearest_tick(tape.price / tape.tick, tape.time_of_day) * tape.tick
    return (
        tape
        if np.abs(price - tape.price).max() < 1e-6 * tape.tick
        else dataclasses.replace(tape, price=price)
    )


def stretch_count(tape: Tape) -> int:
    counted = int(np.count_nonzero(~tape.opens))
    return min(max(FEWEST_STRETCHES, counted // LONGEST), MOST_STRETCHES, counted)


def stretch_ends(tape: Tape, count: int) -> np.ndarray:
    """For up to `count` stretches, which share evenly the trades that do not open a day."""
    counted = np.flatnonzero(~tape.opens)
    starts = np.unique(np.arange(count) * len(counted) // count)
    return np.append(counted[starts[1:]], len(tape))


def by_stretch(fit: Fit, points: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """[draw, stretch], at `points` in the fit's coordinates."""
    space, trades, axes = _common_ground(fit)
    points, centre, cell = points[:, axes], fit.posterior.normal.mean[axes], fit.posterior.accuracy.cell
    filter = filter_for(space.model, trades, space.params(centre))
    filter.ends = ends
    middle = _exact(filter, space, centre[None], cell)
    if ends[-1] <= EXACT_TRADES:
        changes = _exact(filter, space, points, cell) - middle
    else:
        changes = _expanded(Likelihood(space, filter, 1.0), trades, centre, points, cell)
    return _tempered(fit, middle, changes)


def by_trade(fit: Fit, points: np.ndarray) -> np.ndarray:
    """[draw, trade], for the trades that do not open a day."""
    if len(points) * len(fit.tape) > MOST_BY_TRADE:
        raise InputError(
            f"By trade, draws × trades may be at most {MOST_BY_TRADE:,}. "
            'Ask for fewer draws, or leave by="stretch".'
        )
    space, trades, axes = _common_ground(fit)
    points, cell = np.vstack([fit.posterior.normal.mean, points])[:, axes], fit.posterior.accuracy.cell
    filter = filter_for(space.model, trades, space.params(points[0]))
    if cell:
        found = np.array(
            [
                limit(*(named(filter.trace(space.params(at), k * cell)[0]).log_likelihood for k in (2, 1)))
                for at in progress(points, "Filtering at each draw")
            ]
        )
    else:
        filter.ends = np.arange(len(fit.tape)) + 1
        found = _exact(filter, space, points, cell)
    return _tempered(fit, found[0], found[1:] - found[0])[:, ~fit.tape.opens]


def _tempered(fit: Fit, middle: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """LOO and power-scaling reweigh the draws, so they need changes at the power that the posterior has.

    The level stays that of a probability, which is what compares with other models.
    """
    return middle + fit.model.temper(fit.covariates) * changes


def _common_ground(fit: Fit) -> tuple[Space, Trades, list[int]]:
    """The fit's law of prices on the grid, the tape as that reads it, and which of the fit's axes it has.

    The book model also explains stated sides and prints between ticks, which other models take as given.
    """
    space, tape = fit.space, on_grid(fit.tape)
    if not isinstance(space.model, Book):
        return space, fit.covariates, list(range(len(space)))
    model = dataclasses.replace(space.model, sides=0)
    fixed = space.fixed | ({} if tape is fit.tape else dict.fromkeys(("off_grid", "off_grid_inside"), 1e-9))
    fixed = {name: value for name, value in fixed.items() if name in model.parameters()}
    priors = {name: space.priors[name] for name in model.parameters() if name not in fixed}
    return Space(model, priors, fixed), model.covariates(tape), [space.names.index(name) for name in priors]


def _exact(filter: Filter, space: Space, points: np.ndarray, cell: float) -> np.ndarray:
    return np.concatenate([extrapolated(filter, space.params(part), cell) for part in _parts(points)])


def _expanded(
    whole: Likelihood, trades: Trades, centre: np.ndarray, points: np.ndarray, cell: float
) -> np.ndarray:
    """Changes from the `centre`: along each stretch's exact score, and by its share of the tape's curvature.

    One stretch's own curvature is at most about 1/200 of the tape's, so how that is shared hardly matters.
    """
    space = whole.space
    table = guarded_limit(whole.table(centre, 2 * cell), whole.table(centre, cell))
    (straight, _), (middle, slope) = space.straightened(points), space.straightened(centre)
    linear = (straight - middle) @ (table[:, SCORES] / slope).T
    sample = Likelihood(space, filter_for(space.model, trades, space.params(centre)), 1.0).sample(
        EXACT_TRADES
    )
    anchored = Anchored(sample, cell, centre, table.sum(axis=0))
    totals = np.concatenate([anchored.values(part) for part in _parts(points)]) - table[:, VALUE].sum()
    return linear + np.outer(totals - linear.sum(axis=1), whole.sizes / whole.sizes.sum())


def _parts(points: np.ndarray) -> Iterable[np.ndarray]:
    return progress(np.array_split(points, -(-len(points) // AT_ONCE)), "Filtering at each draw")

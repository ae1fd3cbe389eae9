"""A fitted filter that takes new trades as they come, without redoing the old ones."""

import numpy as np
import pandas as pd

from nsmm_jax.data import Tape, prepare
from nsmm_jax.data.frames import checked_frame
from nsmm_jax.data.markets import exchange_time
from nsmm_jax.fitting.values import mixable, value_table
from nsmm_jax.lattice.course import LOW_PRICE, Course
from nsmm_jax.lattice.guide import unseen
from nsmm_jax.lattice.passes import Batch, batches
from nsmm_jax.lattice.paths import filtered, resized
from nsmm_jax.lattice.pieces import NODES
from nsmm_jax.lattice.readings import Reading
from nsmm_jax.lattice.scan import no_belief
from nsmm_jax.lattice.step import Belief, Layout
from nsmm_jax.models.base import Params, Trades
from nsmm_jax.posterior.climb import Peak, differences, star
from nsmm_jax.posterior.posterior import Posterior
from nsmm_jax.posterior.space import Space
from nsmm_jax.runtime.errors import InputError
from nsmm_jax.runtime.precision import float64

# A live window cannot open ahead of a jump, so it always holds the tails that one would need.
SLACK = 5.0


class LiveFilter:
    """Made by `Fit.live`. The result is the same however the trades are split between updates.

    The filter runs at a star of nodes around the fitted parameters. The new trades' likelihood along
    each arm updates a normal approximation to the posterior; clustering stays as fitted.
    """

    def __init__(
        self, tape: Tape, trades: Trades, space: Space, posterior: Posterior, join_days: bool
    ) -> None:
        self._space, self._posterior, self._join_days = space, posterior, join_days
        normal = _straightened(space, posterior)
        self._centre, self._arms = normal.point, normal.arms(1.5, np.inf)
        self._precision = np.einsum("ai,ij,aj->a", self._arms, np.linalg.inv(normal.covariance), self._arms)
        self._batches = batches(space.model, _params(space, star(normal.point, self._arms)))
        self._guides = _params(space, np.stack([normal.point, normal.point + np.minimum(2 * normal.sd, 0.7)]))
        self._anchors = 2 if trades["price"].min() < LOW_PRICE else 1
        self._guide, self._capacity = unseen(), 0
        self._beliefs: list[Belief] = []
        self._log_likelihood = np.zeros(2 * len(space) + 1)  # of the new trades, at each node
        self.trades_seen = len(tape)
        opening = np.flatnonzero(trades["opens"])[-1]
        self._advance(tape, {name: values[opening:] for name, values in trades.items()})

    @float64
    def update(self, trades: pd.DataFrame) -> pd.DataFrame:
        """Take in new trades. A row for each: value, spread and parameters given the trades so far."""
        last = self._tape.frame.iloc[-1:]
        new = checked_frame(trades, "trades", ["price"])
        new["time"] = exchange_time(new["time"], self._tape.market)
        if new["time"].min() < last["time"].iloc[0]:
            raise InputError(
                f"A new trade at {new['time'].min()} comes before the last one seen, at "
                f"{last['time'].iloc[0]}. Feed trades in time order."
            )
        joined = pd.concat([last[last.columns.intersection(new.columns)], new])
        tape = prepare(joined, tick=self._tape.tick, market=self._tape.market, join_days=self._join_days)
        covariates = self._space.model.covariates(tape, self._last)
        reading = self._advance(tape, {name: values[1:] for name, values in covariates.items()})
        totals = np.cumsum(np.concatenate([self._log_likelihood[None], reading.log_likelihood]), axis=0)[1:]
        self._log_likelihood, self.trades_seen = totals[-1], self.trades_seen + len(new)

        shift, variance = self._along_arms(totals.T)
        moments = np.moveaxis(mixable(reading), -1, 0)
        slope, bend = differences(moments)
        # Read each trade at the parameters of its moment, but no further out than the star can tell.
        near = np.clip(shift, -2, 2)[:, None]
        expected = moments[0] + np.sum(slope * near - bend * (near**2 + variance[:, None]) / 2, axis=0)
        return value_table(tape, slice(1, None), expected).assign(**self._estimates(shift, variance))

    def summary(self) -> pd.DataFrame:
        """Each free parameter's mean and sd, given every trade so far."""
        estimates, names = (
            self._estimates(*self._along_arms(self._log_likelihood[:, None])),
            self._space.names,
        )
        rows = [(estimates[name][0], estimates[f"{name}_sd"][0]) for name in names]
        return pd.DataFrame(rows, list(names), ["mean", "sd"])

    def _advance(self, tape: Tape, trades: Trades) -> Reading:
        """[trade, star node]. Nothing changes if it fails."""
        course, guide = Course.causal(self._space.model, trades, self._guides, self._guide)
        course.widen((0, course.size), SLACK)
        cell = self._posterior.accuracy.cell
        self._capacity = max(self._capacity, course.capacity(cell))
        layout = Layout(course.model, self._capacity, self._anchors)
        beliefs = [resized(belief, layout) for belief in self._beliefs] or [
            no_belief(layout, NODES + 1)
        ] * len(self._batches)
        done = [
            filtered(course, Batch(layout, params, cell), belief)
            for params, belief in zip(self._batches, beliefs, strict=True)
        ]
        self._tape, self._guide, self._beliefs = tape, guide, [belief for belief, _ in done]
        self._last = {name: values[-1] for name, values in trades.items()}
        return Reading(*np.concatenate([rows for _, rows in done], axis=-1)[..., : len(self._log_likelihood)])

    def _along_arms(self, log_likelihood: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[arm, trade]: the posterior's mean and variance in units of each arm."""
        slope, bend = differences(log_likelihood)
        precision = self._precision[:, None] + np.maximum(bend, 0)
        return slope / precision, 1 / precision

    def _estimates(self, shift: np.ndarray, variance: np.ndarray) -> dict[str, np.ndarray]:
        space, fitted = self._space, self._posterior
        point, sd = self._centre + shift.T @ self._arms, np.sqrt(variance.T @ self._arms**2)
        # As changes from the fit, whose mean and sd allow for skew.
        narrowing = sd * space.slope(point) / (fitted.normal.sd * space.slope(fitted.normal.point))
        skew = (fitted.mean - space.values(fitted.normal.point)) * narrowing**2
        means = np.where(space.signed, np.clip(point, space.low, space.high), space.values(point) + skew)
        sds = np.where(space.signed, sd, fitted.sd * narrowing)
        pairs = ((name, mean, sd) for name, mean, sd in zip(space.names, means.T, sds.T, strict=True))
        return {
            label: column for name, mean, sd in pairs for label, column in ((name, mean), (f"{name}_sd", sd))
        }


def _straightened(space: Space, posterior: Posterior) -> Peak:
    """The normal approximation, with a signed parameter as itself: the likelihood is a parabola in it."""
    normal = posterior.normal
    scale = np.where(space.signed, posterior.sd / normal.sd, 1.0)
    return Peak(
        np.where(space.signed, posterior.mean, normal.point), normal.covariance * np.outer(scale, scale)
    )


def _params(space: Space, points: np.ndarray) -> Params:
    signed = {name: points[:, axis] for axis, name in enumerate(space.names) if space.signed[axis]}
    return space.params(points) | signed

"""The free parameters of a fit, their priors, and coordinates in which they are unbounded."""

import functools
from collections.abc import Mapping

import numpy as np
from numpyro.distributions import Beta, Distribution

from nsmm_jax.models.base import BaseModel, Parameter, Params, Trades
from nsmm_jax.models.stated.priors import support
from nsmm_jax.posterior.priors import LogPrior
from nsmm_jax.posterior.ranges import FARTHEST, Ranges
from nsmm_jax.runtime.errors import InputError

NEAR_EDGE = 5.5  # the coordinate at which to start if a guess is out of range


class Space:
    """A point has a coordinate for each free parameter: see `Ranges`.

    A clustering weight's coordinate, and its prior, are for its share of what the rounder classes leave.
    By default that makes the weights uniform on their simplex.
    """

    def __init__(
        self,
        model: BaseModel,
        priors: Mapping[str, Distribution],
        fixed: Mapping[str, float],
    ) -> None:
        shares = [name for name in model.clustering_names if name not in fixed]
        parameters = model.parameters() | {name: _share(len(shares) - k) for k, name in enumerate(shares)}
        self.parameters = {name: parameter for name, parameter in parameters.items() if name not in fixed}
        self.model, self.fixed, self.names = model, dict(fixed), tuple(self.parameters)
        for name, prior in priors.items():
            _check_prior(name, prior, self.names)
        self.priors = {name: priors.get(name, parameter.prior) for name, parameter in self.parameters.items()}
        limits = np.reshape([(each.low, each.high) for each in self.parameters.values()], (-1, 2))
        supports = np.reshape([support(prior) for prior in self.priors.values()], (-1, 2))
        self.low, self.high = np.maximum(limits, supports)[:, 0], np.minimum(limits, supports)[:, 1]
        self.bounded = np.isfinite(supports).all(axis=1)  # by the prior, which may put weight near either end
        for name, (low, high), empty in zip(self.names, limits, self.low >= self.high, strict=True):
            if empty:
                raise InputError(f"The prior for {name} must allow values from {low:g} to {high:g}.")
        self._shares = slice(len(self.names) - len(shares), None)
        self._room = 1 - sum(fixed.get(name, 0.0) for name in model.clustering_names)

    def __len__(self) -> int:
        return len(self.names)

    @functools.cached_property
    def ranges(self) -> Ranges:
        return Ranges(self.low, self.high)

    @functools.cached_property
    def log_prior(self) -> LogPrior:
        """The prior's log density in the coordinates."""
        return LogPrior(tuple(self.priors.values()), self.ranges)

    def values(self, points: np.ndarray) -> np.ndarray:
        """The parameters at `points` [..., axis]."""
        values = self.ranges.values(points)
        shares = values[..., self._shares]
        shares[..., 1:] *= np.cumprod(1 - shares[..., :-1], axis=-1)
        shares *= self._room
        return values

    def points(self, values: np.ndarray) -> np.ndarray:
        values = np.array(values, float)
        weights = values[..., self._shares]
        weights /= np.maximum(self._room - weights.cumsum(axis=-1) + weights, 1e-300)
        return self.ranges.points(values)

    def jacobian(self, point: np.ndarray) -> np.ndarray:
        """[parameter, axis]: the derivatives of `values`."""
        own, values, matrix = self.ranges.values(point), self.values(point), np.eye(len(self))
        shares, weights = own[self._shares], values[self._shares]
        earlier = np.tril(np.outer(weights, 1 / np.maximum(1 - shares, 1e-300)), -1)
        matrix[self._shares, self._shares] = np.diag(weights / shares) - earlier
        return matrix * self.ranges.slope(point)

    def straightened(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Coordinates in which a log-likelihood is nearly a parabola, and their derivatives.

        Where a prior has two limits, the estimate may lie against one. The coordinate is then arcsin √p,
        for the place p between them: a log-likelihood that is straight in p is a parabola in that.
        """
        root = np.exp(np.clip(points, -FARTHEST, FARTHEST) / 2)
        angle, slope = np.arctan(root), root / (2 + 2 * root**2)
        return np.where(self.bounded, angle, points), np.where(self.bounded, slope, 1.0)

    def unstraightened(self, straight: np.ndarray) -> np.ndarray:
        """The points with these straightened coordinates. Past a limit, they are reflected in it."""
        return np.where(self.bounded, np.log(np.square(np.tan(straight)) + 1e-300), straight)

    def params(self, points: np.ndarray) -> Params:
        """Every parameter, fixed ones too, at `points` [..., axis]."""
        found = {name: np.full(points.shape[:-1], float(value)) for name, value in self.fixed.items()}
        found |= dict(zip(self.names, np.moveaxis(self.values(points), -1, 0), strict=True))
        # In one order, so that what is fixed does not change the code that is compiled.
        return {name: np.asarray(found[name]) for name in sorted(found)}

    def start(self, trades: Trades) -> np.ndarray:
        """The point nearest to the model's rough guess that is not against the edge of a range."""
        guess = {name: each.example for name, each in self.parameters.items()} | self.model.start(trades)
        values = np.array([guess[name] for name in self.names])
        point = self.ranges.points(values)
        return np.where(
            (values > self.low) & (values < self.high), point, np.clip(point, -NEAR_EDGE, NEAR_EDGE)
        )


@functools.cache
def _share(classes_left: int) -> Parameter:
    return Parameter("probability", 0.0, 1.0, Beta(1.0, float(classes_left), validate_args=False), 0.05)


def _check_prior(name: str, prior: Distribution, free: tuple[str, ...]) -> None:
    if name not in free:
        raise InputError(f"{name!r} can have no prior: the free parameters are {', '.join(free) or 'none'}.")
    if not isinstance(prior, Distribution) or prior.shape() != () or prior.is_discrete:
        raise InputError(
            f"The prior for {name} must be a continuous NumPyro distribution of one number, such as "
            "numpyro.distributions.LogNormal(-1.0, 0.5). To set a value, use `fixed`."
        )

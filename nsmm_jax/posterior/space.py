"""The free parameters of a fit, their priors, and coordinates in which they are unbounded."""

from collections.abc import Mapping

import jax
import numpy as np
from numpyro.distributions import Distribution, Uniform
from scipy.special import expit, log_expit, logit

from nsmm_jax.models.base import Model, Parameter, Params, Trades
from nsmm_jax.runtime.errors import InputError


class Space:
    """A point holds, for each free parameter, the logit of its place in the range that it may take.

    That is close to log σ and to logit ρ, in which posteriors are close to normal.
    """

    def __init__(self, model: Model, priors: Mapping[str, Distribution], fixed: Mapping[str, float]) -> None:
        parameters = self.parameters(model)
        for name, prior in priors.items():
            _check_prior(name, prior, [name for name in parameters if name not in fixed])
        self.model, self.fixed = model, dict(fixed)
        self.priors = {name: priors.get(name, p.prior) for name, p in parameters.items() if name not in fixed}
        self.names = tuple(self.priors)
        self.low = np.array(
            [max(parameters[n].low, _bound(p, "lower_bound", -np.inf)) for n, p in self.priors.items()]
        )
        self.high = np.array(
            [min(parameters[n].high, _bound(p, "upper_bound", np.inf)) for n, p in self.priors.items()]
        )
        # A parameter of either sign, such as μ, acts through its value and not its logarithm.
        self.signed = np.array([parameters[name].low < 0 for name in self.names], bool)
        for name, low, high in zip(self.names, self.low, self.high, strict=True):
            if low >= high:
                limits = parameters[name]
                raise InputError(
                    f"The prior for {name} must allow values from {limits.low:g} to {limits.high:g}."
                )

    def parameters(self, model: Model) -> dict[str, Parameter]:
        return model.parameters()

    def __len__(self) -> int:
        return len(self.names)

    def values(self, points: np.ndarray, axis: int | slice = slice(None)) -> np.ndarray:
        """The parameters at `points` [..., axis], or at coordinates along one axis."""
        return self.low[axis] + (self.high - self.low)[axis] * expit(points)

    def points(self, values: np.ndarray, axis: int | slice = slice(None)) -> np.ndarray:
        return logit(np.clip((values - self.low[axis]) / (self.high - self.low)[axis], 1e-15, 1 - 1e-15))

    def slope(self, points: np.ndarray, axis: int | slice = slice(None)) -> np.ndarray:
        """d value / d coordinate."""
        return (self.high - self.low)[axis] * expit(points) * expit(-points)

    def params(self, points: np.ndarray) -> Params:
        """Every parameter, fixed ones too, at `points` [node, axis]."""
        fixed = {name: np.full(len(points), float(value)) for name, value in self.fixed.items()}
        return fixed | dict(zip(self.names, self.values(points).T, strict=True))

    def guess(self, trades: Trades) -> dict[str, float]:
        return self.model.start(trades)

    def log_prior_along(self, coordinates: np.ndarray, axis: int) -> np.ndarray:
        """The prior's log density for one coordinate."""
        prior = self.priors[self.names[axis]]
        if isinstance(prior, Uniform):
            density = -np.log(float(prior.high) - float(prior.low))
        else:
            density = np.maximum(np.asarray(_log_prob(prior, self.values(coordinates, axis))), -1e300)
        return (
            density
            + np.log(self.high[axis] - self.low[axis])
            + log_expit(coordinates)
            + log_expit(-coordinates)
        )

    def log_prior(self, points: np.ndarray) -> np.ndarray:
        along = (self.log_prior_along(points[:, axis], axis) for axis in range(len(self)))
        return sum(along, np.zeros(len(points)))

    def start(self, trades: Trades) -> np.ndarray:
        """The point nearest to a rough guess that is not against the edge of a range."""
        guess = self.guess(trades)
        values = np.array([guess[name] for name in self.names])
        inside = (values > self.low) & (values < self.high)
        return np.where(inside, self.points(values), np.clip(self.points(values), -3, 3))


@jax.jit
def _log_prob(prior: Distribution, values: np.ndarray) -> jax.Array:
    return prior.log_prob(values)


def _bound(prior: Distribution, side: str, default: float) -> float:
    return float(getattr(prior.support, side, default))


def _check_prior(name: str, prior: Distribution, free: list[str]) -> None:
    if name not in free:
        raise InputError(f"{name!r} can have no prior: the free parameters are {', '.join(free) or 'none'}.")
    if not isinstance(prior, Distribution) or prior.shape() != () or prior.is_discrete:
        raise InputError(
            f"The prior for {name} must be a continuous NumPyro distribution of one number, such as "
            "numpyro.distributions.LogNormal(-1.0, 0.5). To set a value, use `fixed`."
        )

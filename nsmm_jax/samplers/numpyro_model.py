"""The models as NumPyro programs, with the filter's own laws and priors. Use them with 64-bit floats on.

`path_model` samples the value at every trade, and `PathNUTS` runs it. `lattice_model` sums the value
out, and NumPyro's own `NUTS` runs it. To extend either, write a function that makes `params` in its
own way and ends with `observe_path` or `observe_lattice`. Under NumPyro's `Predictive`, both simulate new
`prices` at the tape's times, with their `value` and any other column that the model observes.
"""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax import Array
from numpyro.distributions import Dirichlet, Distribution, constraints

from nsmm_jax.fitting.pure import Arrays, complete, log_likelihood
from nsmm_jax.models.base import Params, Trades
from nsmm_jax.models.model import Model
from nsmm_jax.models.stated.columns import IN_TICKS
from nsmm_jax.models.stated.priors import support
from nsmm_jax.posterior.space import Space
from nsmm_jax.runtime.errors import InputError
from nsmm_jax.runtime.precision import require_float64
from nsmm_jax.samplers.path.model import DrawnPath, Law, Prices, ValuePath

Priors = Mapping[str, Distribution] | None
Fixed = Mapping[str, Any] | None

PATH, PRICES, CLUSTERING = "log_value", "prices", "clustering"
TRIES = 64


def path_model(tape: Arrays, priors: Priors = None, fixed: Fixed = None, days: int | None = None) -> None:
    """The parameters, the continuous path of the value, and the exact law of the prices given both."""
    observe_path(sample_params(tape, priors, fixed), tape, days)


def lattice_model(
    tape: Arrays, priors: Priors = None, fixed: Fixed = None, cells_per_tick: float | None = None
) -> None:
    """The parameters alone, with the filter's likelihood."""
    observe_lattice(sample_params(tape, priors, fixed), tape, cells_per_tick)


def sample_params(tape: Arrays, priors: Priors = None, fixed: Fixed = None) -> Params:
    """A site for each parameter that is not `fixed`. Free clustering weights are flat on their simplex."""
    require_float64("A NumPyro model of trades")
    model = tape.model
    space = Space(model, priors or {}, dict.fromkeys(model.clustering_names, 0.0) | dict(fixed or {}))
    params = model.constants(tape.trades) | dict(fixed or {})
    for (name, prior), low, high in zip(space.priors.items(), space.low, space.high, strict=True):
        start = model.parameters()[name].example
        infer = {"start": start} if low < start < high else {}
        params[name] = numpyro.sample(name, _within(prior, low, high), infer=infer)
    if free := [name for name in model.clustering_names if name not in params]:
        left = 1 - sum(params.get(name, 0.0) for name in model.clustering_names)
        modest = np.append(np.full(len(free), 0.3 / len(free)), 0.7)
        shares = numpyro.sample(CLUSTERING, Dirichlet(jnp.ones(len(free) + 1)), infer={"start": modest})
        params |= {name: numpyro.deterministic(name, left * shares[k]) for k, name in enumerate(free)}
    return params


def observe_path(params: Params, tape: Arrays, days: int | None = None) -> None:
    """The sites `log_value`, in log ticks, `value`, in the tape's currency, and the observed `prices`.

    Give the number of `days` that open in the tape if the tape itself is an argument of `jit`.
    """
    if not isinstance(tape.model, Model):
        raise InputError(f"The {tape.model.name} model has no continuous path. Use lattice_model.")
    params = tape.model.constants(tape.trades) | params
    law = Law.at(tape.model, params, tape.trades)
    if _predicting():
        path = numpyro.sample(PATH, DrawnPath(law, params))
        _record(law.draw_trades(numpyro.prng_key(), path) | {"value": jnp.exp(path)}, tape.tick)
        return
    path = numpyro.sample(PATH, ValuePath(law))
    numpyro.deterministic("value", jnp.exp(path) * tape.tick)
    days = days or int(np.count_nonzero(tape.trades["opens"]))
    numpyro.sample(PRICES, Prices(law, path, days), obs=tape.price)


def observe_lattice(params: Params, tape: Arrays, cells_per_tick: float | None = None) -> None:
    """The factor `prices`."""
    if _predicting():
        trades = jax.tree.map(jnp.asarray, tape.trades)
        start = trades["price"] if isinstance(tape.model, Model) else trades["price"][0]
        _record(
            tape.model.sample_columns(numpyro.prng_key(), complete(params, tape), trades, start), tape.tick
        )
    else:
        numpyro.factor(PRICES, log_likelihood(params, tape, cells_per_tick))


def _predicting() -> bool:
    """`Predictive` masks every density, which is how NumPyro tells a model that none is wanted."""
    return numpyro.get_mask() is False


def _record(drawn: Trades, tick: float) -> None:
    for name, column in drawn.items():
        numpyro.deterministic(
            PRICES if name == "price" else name, column * tick if name in IN_TICKS else column
        )


class Limited(Distribution):
    """A prior, cut off where the parameter cannot go, without normalising it again."""

    def __init__(self, prior: Distribution, low: float, high: float) -> None:
        self.prior, self.low, self.high = prior, low, high
        super().__init__()

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> constraints.Constraint:
        if np.isinf(self.low) or np.isinf(self.high):
            return (
                constraints.greater_than(self.low)
                if np.isinf(self.high)
                else constraints.less_than(self.high)
            )
        return constraints.interval(self.low, self.high)

    def sample(self, key: Array | None, sample_shape: tuple[int, ...] = ()) -> Array:
        """The first of several draws that is within the limits, or else the nearer limit."""
        draws = self.prior.sample(key, (TRIES, *sample_shape))
        first = jnp.argmax((draws > self.low) & (draws < self.high), axis=0, keepdims=True)
        return jnp.clip(jnp.take_along_axis(draws, first, axis=0)[0], self.low + 1e-12, self.high - 1e-12)

    def log_prob(self, value: Array, intermediates: list | None = None) -> Array:
        return self.prior.log_prob(value)


def _within(prior: Distribution, low: float, high: float) -> Distribution:
    return prior if support(prior) == (low, high) else Limited(prior, low, high)

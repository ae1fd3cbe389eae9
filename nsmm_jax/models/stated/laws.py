"""What the filters need of a model, worked out from its stated laws. Each function is for one trade."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro import distributions as dist

from nsmm_jax.models.base import Params, Trades
from nsmm_jax.models.stated.calls import law_of, probability
from nsmm_jax.models.stated.returns import as_normals
from nsmm_jax.models.stated.rounded import MIXTURES, TAILS, Rounded, parts
from nsmm_jax.models.value import Move
from nsmm_jax.runtime.errors import InputError

INSTANT = 1e-40  # years that stand for no gap, at which a square root has no derivative
STILL = 1e-24  # a variance that an INSTANT cannot reach
ROUNDING_VARIANCE = 1 / 12
# The sd over the scale, or what acts like it in a filter where the tails are heavy.
WIDTHS = {dist.Normal: 1.0, dist.Logistic: 1.8, dist.Laplace: 1.4, dist.Cauchy: 3.0}


def outwards(growth: float, farthest: float) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers on both sides of zero, ever sparser, and how many each stands for in a sum."""
    steps = np.unique(
        np.rint(growth ** np.arange(-1 / np.log2(growth) - 1, np.log(farthest) / np.log(growth)))
    )
    offsets = np.concatenate([-steps[:0:-1], steps])
    return offsets, np.gradient(offsets)


def move(model: Any, params: Params, trade: Trades, value: Array) -> Move:
    """[component, regime]."""
    later = trade | {"gap": jnp.maximum(trade["gap"], INSTANT)}
    moves = [
        as_normals(law_of(model, "log_return", params, later, value, regime=regime))
        for regime in range(model.regimes)
    ]
    most = max(len(each.mean) for each in moves)

    def padded(field: int, **how: Any) -> Array:
        return jnp.stack([jnp.pad(each[field], (0, most - len(each.mean)), **how) for each in moves], axis=1)

    mean, variance, weight = padded(0, mode="edge"), padded(1, mode="edge"), padded(2)
    moves_on = ~trade["opens"] & ((trade["gap"] > 0) | jnp.all(variance > STILL))
    return Move(mean * moves_on, variance * moves_on, weight)


def switches(model: Any, params: Params, trade: Trades) -> Array:
    """[old regime, new regime]."""
    if model.regimes == 1:
        return jnp.ones((1, 1))
    rows = []
    for regime in range(model.regimes):
        law = law_of(model, "switch", params, trade, regime=regime)
        if not law.is_discrete:
            raise InputError(
                f"{model.name}.switch must give the law of a regime's number, such as a Categorical, not "
                f"{type(law).__name__}."
            )
        rows.append(jnp.stack([probability(law, jnp.asarray(new, float)) for new in range(model.regimes)]))
    return jnp.stack(rows)


def chances(model: Any, params: Params, trade: Trades, value: Array) -> list[dict[str, Array]]:
    """For each regime: each observed column's probability, given the value and the columns before it."""

    def chance(name: str, regime: int) -> Array:
        law, seen = law_of(model, name, params, trade, value, regime=regime), as_law_has_it(name, trade)
        if name == "price":
            return probability(law, seen)
        known = ~jnp.isnan(seen)
        return jnp.where(
            known, probability(law, jnp.where(known, seen, law.support.feasible_like(seen))), 1.0
        )

    return [{name: chance(name, regime) for name in model.observes} for regime in range(model.regimes)]


def as_law_has_it(name: str, trade: Trades) -> Array:
    """An observed column: NaN where it is unknown, and a side as 1 for a buy and 0 for a sell."""
    if name == "side":
        return jnp.where(trade[name] == 0, jnp.nan, (trade[name] + 1) / 2)
    return trade["grid_price" if name == "price" else name]


def draw_columns(
    model: Any, params: Params, trade: Trades, key: Array, value: Array, regime: Array
) -> Trades:
    """The observed columns, each drawn given those before it."""
    drawn: Trades = {}
    for name, own_key in zip(model.observes, jax.random.split(key, len(model.observes)), strict=True):
        laws = [law_of(model, name, params, trade, value, regime=each) for each in range(model.regimes)]
        seen = jnp.array([law.sample(own_key) for law in laws], float)[regime]
        drawn[name] = 2 * seen - 1 if name == "side" else seen
        trade = trade | {"grid_price" if name == "price" else name: drawn[name]}
    return drawn


def noise_variance(model: Any, params: Params, trade: Trades) -> Array:
    """In the noisiest regime."""
    value = trade["price"]
    laws = [law_of(model, "price", params, trade, value, regime=regime) for regime in range(model.regimes)]
    return ROUNDING_VARIANCE + jnp.square(jnp.stack([_distance(law, value) for law in laws]).max())


def _distance(law: Any, value: Array) -> Array:
    """Typical of |draw − value|. Mixtures average it, not its square, which rare bad prints would rule."""
    inner = law.law if isinstance(law, Rounded) else law
    if isinstance(inner, MIXTURES):
        rounded = Rounded if isinstance(law, Rounded) else lambda part: part
        return sum((weight * _distance(rounded(part), value) for weight, part in parts(inner)), jnp.zeros(()))
    if type(inner) in TAILS:
        width = 1 + 2 / jnp.maximum(inner.df, 1) if type(inner) is dist.StudentT else WIDTHS[type(inner)]
        return jnp.hypot(inner.loc - value, width * inner.scale)
    offsets, counts = outwards(1.5, 3000)
    mass = counts * jax.vmap(lambda offset: probability(law, jnp.rint(value) + offset))(offsets)
    return np.sqrt(2) * (mass @ np.abs(offsets)) / jnp.maximum(mass.sum(), 1e-300)

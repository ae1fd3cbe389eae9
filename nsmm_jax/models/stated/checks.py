"""A model's laws, tried on a few of a tape's trades, so that a mistake shows before the filter compiles."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nsmm_jax.models.base import Params, Trades
from nsmm_jax.models.stated import laws
from nsmm_jax.models.stated.calls import each_trade, law_of, probability
from nsmm_jax.models.stated.columns import frame_columns
from nsmm_jax.runtime.errors import InputError
from nsmm_jax.runtime.precision import float64

TRADES = 16
OFFSETS, COUNTS = laws.outwards(1.005, 1e7)  # every one of the nearest 200 ticks, and ever fewer beyond
SLACK = 2e-3  # in a sum over those
LARGEST_STEP, SHORT_GAP = 0.1, 1e-4  # in log price, within about ten minutes
QUICKLY = {"xla_backend_optimization_level": 0}
# What is wrong, with a place for the figure that shows it, and what to do.
FAULTS = {
    "arguments": (
        "gives a law whose arguments are impossible or not numbers",
        "Look for a scale that is not positive, a probability outside 0 to 1, or a division by zero.",
    ),
    "centre": ("does not follow the value", "Centre it on `value`, which is in ticks."),
    "total": (
        "has probabilities that sum to {:.4g}, not 1",
        "Check its weights or its normalising constant, and that it allows no other outcome.",
    ),
    "coding": (
        "cannot give the {:g} that the trade shows",
        "Check that the column is coded as the law's outcomes are, and in the same unit.",
    ),
    "step": (
        "has an sd of {:.3g}",
        'It is the law of a log return over trade["gap"] years, so its sd is like sigma × √gap.',
    ),
    "slope": (
        "gives a law with no derivative in a parameter",
        "Look for a root, a power or a logarithm of zero, even in the unused half of a jnp.where.",
    ),
}

Findings = dict[
    tuple[str, str], tuple[Array, Array | float]
]  # by law and fault: if all is well, and a figure


@float64
def try_laws(model: Any, trades: Trades, observed: bool = True) -> None:
    """At the parameters' typical values. Unless `observed`, what the model explains is yet to be drawn."""
    size, columns = len(trades["price"]), frame_columns(model)
    extremes = [
        pick(np.nan_to_num(trades[name])) for name in ("gap", *columns) for pick in (np.argmin, np.argmax)
    ]
    rows = np.append(extremes, np.linspace(0, size - 1, TRADES).astype(int))
    tried = {name: column[rows] for name, column in trades.items()}
    typical = {name: each.example for name, each in model.parameters().items()}
    params = typical | dict.fromkeys(model.clustering_names, 0.05) | model.constants(trades)
    found = jax.device_get(_findings(model, {name: np.float64(x) for name, x in params.items()}, tried))
    for law, fault in sorted(found, key=lambda key: list(FAULTS).index(key[1])):
        fine, figures = (each.reshape(len(rows), -1) for each in np.broadcast_arrays(*found[law, fault]))
        if not fine.all() and (observed or fault != "coding"):
            at, regime = np.argwhere(~fine)[0]
            given = typical | {name: tried[name][at] for name in columns}
            raise InputError(
                f"{model.name}.{law} {FAULTS[fault][0].format(figures[at, regime])}, at trade {rows[at]:,} "
                f"with {', '.join(f'{name} = {x:g}' for name, x in given.items())}. {FAULTS[fault][1]}"
            )


@functools.partial(jax.jit, static_argnums=0, compiler_options=QUICKLY)
def _findings(model: Any, params: Params, trades: Trades) -> Findings:
    def findings(params: Params, trade: Trades) -> Findings:
        tables, value = model.tabulate(params), trade["price"] + 0.3
        found = _of_hidden_state(model, tables, trade, value)
        for name in model.observes:
            found |= _of_column(model, name, tables, trade, value)
        for law in ("log_return", *model.observes, *["switch"] * (model.regimes > 1)):
            slopes = jax.grad(_number, argnums=2)(model, law, params, trade, value)
            found[law, "slope"] = jnp.isfinite(sum(slopes.values())), 0.0
        return found

    return each_trade(findings, params, trades)


def _number(model: Any, law: str, params: Params, trade: Trades, value: Array) -> Array:
    """One that depends on all that the law gives."""
    params = model.tabulate(params)
    if law == "log_return":
        return jnp.array(laws.move(model, params, trade, value)).sum()
    if law == "switch":
        return laws.switches(model, params, trade).sum()
    return jnp.array([each[law] for each in laws.chances(model, params, trade, value)]).sum()


def _of_hidden_state(model: Any, params: Params, trade: Trades, value: Array) -> Findings:
    timed = trade | {"gap": jnp.maximum(trade["gap"], laws.INSTANT)}
    mean, variance, weight = laws.move(model, params, trade, value)
    step = jnp.sum(weight * jnp.hypot(mean, jnp.sqrt(variance)), axis=0)
    found: Findings = {
        ("log_return", "arguments"): (
            _valid(_in_each_regime(model, "log_return", params, timed, value)),
            0.0,
        ),
        ("log_return", "total"): _is_one(weight.sum(axis=0)),
        ("log_return", "step"): ((step < LARGEST_STEP) | (trade["gap"] > SHORT_GAP), step),
    }
    if model.regimes > 1:
        found["switch", "arguments"] = _valid(_in_each_regime(model, "switch", params, trade)), 0.0
        found["switch", "total"] = _is_one(laws.switches(model, params, trade).sum(axis=1))
    return found


def _of_column(model: Any, name: str, params: Params, trade: Trades, value: Array) -> Findings:
    stated, seen = _in_each_regime(model, name, params, trade, value), laws.as_law_has_it(name, trade)
    found: Findings = {(name, "arguments"): (_valid(stated), 0.0)}
    if not all(law.is_discrete for law in stated):
        return found
    outcomes = OFFSETS + jnp.nan_to_num(jnp.rint(seen))

    def table(value: Array) -> Array:
        stated = _in_each_regime(model, name, params, trade, value)
        return jnp.stack([jax.vmap(functools.partial(probability, law))(outcomes) for law in stated])

    if name == "price":
        chances, moved = jax.vmap(table)(value + np.arange(2.0))
        near = chances @ (COUNTS * (np.abs(OFFSETS) < value / 4 + 10))
        found[name, "centre"] = jnp.any(chances != moved) & jnp.any(near > 0.01), 0.0
    else:
        chances, allowed = table(value), jnp.array([law.support(seen) for law in stated])
        found[name, "coding"] = allowed.any() | jnp.isnan(seen), seen
    return found | {(name, "total"): _is_one(chances @ COUNTS)}


def _in_each_regime(model: Any, name: str, *arguments: Any) -> list[Any]:
    return [law_of(model, name, *arguments, regime=regime) for regime in range(model.regimes)]


def _is_one(total: Array) -> tuple[Array, Array]:
    return jnp.abs(total - 1) < SLACK, total


def _valid(stated: Any) -> Array:
    """Whether the arguments of these laws, and of the laws inside them, meet their constraints."""
    fine = jnp.array(True)
    for law in jax.tree.leaves(stated, is_leaf=lambda part: hasattr(part, "arg_constraints")):
        if not hasattr(law, "arg_constraints"):
            continue
        for name, argument in law.get_args().items():
            # A sum that is not 1 gets a message of its own.
            constraint = law.arg_constraints[name]
            fine &= jnp.all(argument >= 0 if getattr(constraint, "event_dim", 0) else constraint(argument))
        fine &= _valid(law.tree_flatten()[0])
    return fine

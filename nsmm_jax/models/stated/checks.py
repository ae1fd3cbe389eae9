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
# Every one of the nearest 400 ticks, and ever fewer beyond them.
OFFSETS, COUNTS = (np.array(each) for each in laws.outwards(1.005, 1e7))
SLACK = 2e-3  # in a sum over prices; a law that clusters far from the value is not summed exactly
QUICKLY = {"xla_backend_optimization_level": 0}


@float64
def try_laws(model: Any, trades: Trades, observed: bool = True) -> dict[str, np.ndarray]:
    """Findings [trade] at the parameters' typical values, or an error that names the law at fault.

    Unless the trades were `observed`, the columns that the model explains are yet to be drawn.
    """
    size, columns = len(trades["price"]), frame_columns(model)
    extremes = [
        pick(np.nan_to_num(trades[name])) for name in ("gap", *columns) for pick in (np.argmin, np.argmax)
    ]
    rows = np.append(extremes, np.linspace(0, size - 1, TRADES).astype(int))
    tried = {name: column[rows] for name, column in trades.items()}
    typical = {name: each.example for name, each in model.parameters().items()}
    params = typical | dict.fromkeys(model.clustering_names, 0.05) | model.constants(trades)
    found = jax.device_get(_findings(model, {name: np.float64(x) for name, x in params.items()}, tried))

    def require(
        fine: np.ndarray, law: str, fault: str, remedy: str, figures: np.ndarray | None = None
    ) -> None:
        if not fine.all():
            at = int(np.argmin(fine.reshape(len(rows), -1).all(axis=1)))
            fault = fault if figures is None else fault.format(figures[at][~fine[at]].flat[0])
            given = [f"{name} = {x:g}" for name, x in (typical | {n: tried[n][at] for n in columns}).items()]
            raise InputError(
                f"{model.name}.{law} {fault}, at trade {rows[at]:,} with {', '.join(given)}. {remedy}"
            )

    invalid = "gives a law whose arguments are impossible or not numbers"
    look = "Look for a scale that is not positive, a probability outside 0 to 1, or a division by zero."
    for name in ("switch", *model.observes):
        require(found[f"{name} valid"], name, invalid, look)
        if (total := found.get(f"{name} total")) is not None:
            remedy = "Check its weights or its normalising constant, and that it allows no other outcome."
            require(
                np.abs(total - 1) < SLACK, name, "has probabilities that sum to {:.4g}, not 1", remedy, total
            )
        if name != "switch" and observed:
            remedy = "Check that the column is coded as the law's outcomes are, and in the same unit."
            require(found[f"{name} allowed"], name, "cannot give what the trade shows", remedy)
    require(found["move valid"], "log_return", invalid, look)
    total = found["move total"]
    require(
        np.abs(total - 1) < 1e-6, "log_return", "has weights that sum to {:.4g}, not 1", "Scale them.", total
    )
    remedy = 'It is the law of a log return over trade["gap"] years: its sd is like sigma × √gap.'
    require(found["move sd"] < 0.5, "log_return", "has an sd of {:.3g}", remedy, found["move sd"])
    remedy = "Centre it on `value`, which is in ticks."
    require(found["follows"].any(keepdims=True).repeat(len(rows)), "price", "ignores the value", remedy)
    for name in model.parameters():
        remedy = "Look for a root, a power or a logarithm of zero, even in the unused half of a jnp.where."
        require(
            np.isfinite(found[f"slope in {name}"]),
            "priors",
            f"has {name}, in which a law has no derivative",
            remedy,
        )
    return found


@functools.partial(jax.jit, static_argnums=0, compiler_options=QUICKLY)
def _findings(model: Any, params: Params, trades: Trades) -> dict[str, Array]:
    def densities(params: Params, trade: Trades) -> Array:
        tables = model.tabulate(params)
        move, value = laws.move(model, tables, trade, trade["price"]), trade["price"] + 0.3
        chances = jnp.array([[*each.values()] for each in laws.chances(model, tables, trade, value)])
        seen = jnp.sum(
            laws.switches(model, tables, trade) @ chances.prod(axis=1) * (1 + np.arange(model.regimes))
        )
        return seen + 1e6 * jnp.sum(move.weight * (move.mean + move.variance))

    def findings(params: Params, trade: Trades) -> dict[str, Array]:
        tables, value, regimes = model.tabulate(params), trade["price"] + 0.3, range(model.regimes)
        found = {
            "switch valid": jnp.array(True),
            "switch total": laws.switches(model, tables, trade).sum(axis=1),
        }
        if model.regimes > 1:
            found["switch valid"] = _valid(
                [law_of(model, "switch", tables, trade, regime=k) for k in regimes]
            )
        for name in model.observes:
            stated = [law_of(model, name, tables, trade, value, regime=k) for k in regimes]
            seen = laws.as_law_has_it(name, trade)
            found[f"{name} valid"] = _valid(stated)
            moving = name == "price" or not stated[0].is_discrete  # what these allow can follow the value
            allowed = jnp.array([law.support(seen) for law in stated]).any()
            found[f"{name} allowed"] = allowed | jnp.isnan(seen) | moving
            if all(law.is_discrete for law in stated):
                outcomes = OFFSETS + (jnp.rint(value) if name == "price" else jnp.nan_to_num(jnp.rint(seen)))
                tables_of = [jax.vmap(functools.partial(probability, law))(outcomes) for law in stated]
                found[f"{name} total"] = jnp.stack(tables_of) @ COUNTS
        near, far = (laws.chances(model, tables, trade, value + step) for step in (0.0, 1.0))
        found["follows"] = jnp.array(
            [one["price"] != other["price"] for one, other in zip(near, far, strict=True)]
        )
        move = laws.move(model, tables, trade, value)
        timed = trade | {"gap": jnp.maximum(trade["gap"], laws.INSTANT)}
        found["move valid"] = _valid(
            [law_of(model, "log_return", tables, timed, value, regime=k) for k in regimes]
        )
        found["move total"] = move.weight.sum(axis=0)
        found["move sd"] = jnp.sum(move.weight * jnp.hypot(move.mean, jnp.sqrt(move.variance)), axis=0).min()
        found["move sd"] *= trade["gap"] < 1e-3
        found["density"], slopes = jax.value_and_grad(densities)(params, trade)
        return found | {f"slope in {name}": slope for name, slope in slopes.items()}

    return each_trade(findings, params, trades)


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

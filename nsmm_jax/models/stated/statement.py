"""Reading a model's statement by tracing its laws: what they read, and what they compute.

Compiled code is found by the model. So that no edit to a class, an attribute, a global or a helper can
meet stale code, a model that has been read carries a digest of the operations that its laws perform.
"""

import copy
import dataclasses
import hashlib
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nsmm_jax.models.base import Parameter, Params, Trades, blank_trades
from nsmm_jax.models.stated.calls import Row, law_of
from nsmm_jax.models.stated.returns import as_normals
from nsmm_jax.runtime.errors import InputError

M = TypeVar("M")

MOST_REGIMES = 8
GIVEN = "price", "grid_price", "gap", "opens", "time_of_day", "tick"  # covariates that need no column


@dataclasses.dataclass(frozen=True)
class Statement:
    reads: tuple[str, ...]  # what the laws take from `trade`
    digest: str = ""
    parameters: dict[str, Parameter] = dataclasses.field(default_factory=dict, compare=False)


def read(model: M) -> M:
    """A copy of `model` with its `statement`, or an error that names what is wrong with its form."""
    copied: Any = copy.copy(model)
    _require_laws(copied)
    parameters = copied.parameters()
    names = *copied.parameter_names, *copied.constant_names
    params = dict.fromkeys(names, np.float64(0.5))
    reads, reverts = _reads(copied, params)
    statement = Statement(reads, parameters=parameters)
    vars(copied).update(statement=statement, reverts=reverts or copied.reverts)

    def everything(params: Params, trades: Trades) -> Any:
        densities = [each.prior.log_prob(params[name]) for name, each in parameters.items()]
        params, price = copied.tabulate(params), trades["price"]
        return densities, [
            copied.move(params, trades, price),
            copied.observation(params, copied.annotate(params, trades), price[None], 0.0),
            copied.noise_variance(params, trades),
            copied.cost(params, trades, price[None]),
            copied.buys(trades, price[None]),
            copied.jump_density(trades),
        ]

    code = jax.jit(everything).lower(params, blank_trades(*reads, *copied.observes)).as_text()
    limits = [(name, each.low, each.high) for name, each in parameters.items()]
    facts = limits, reads, copied.observes, copied.widest_cell, copied.heavy_tailed, copied.reverts
    digest = hashlib.sha256(f"{facts}{code}".encode()).hexdigest()
    vars(copied).update(statement=dataclasses.replace(statement, digest=digest))
    return copied


def _require_laws(model: Any) -> None:
    name, observes, regimes = model.name, model.observes, model.regimes
    if not isinstance(regimes, int) or not 1 <= regimes <= MOST_REGIMES:
        raise InputError(f"{name}.regimes must be a whole number from 1 to {MOST_REGIMES}, not {regimes!r}.")
    if isinstance(observes, str) or "price" not in observes or len({*observes}) < len(observes):
        raise InputError(
            f'{name}.observes must list "price" and any other columns once each, not {observes!r}.'
        )
    for law in (*observes, *["switch"] * (regimes > 1)):
        if not model.states(law):
            arguments = "regime" if law == "switch" else "value"
            raise InputError(
                f"{name} needs a method {law}(self, params, trade, {arguments}) that returns the law of "
                f"{'the next regime' if law == 'switch' else f'the {law}'} as a NumPyro distribution."
            )
    if regimes == 1 and model.states("switch"):
        raise InputError(f"{name} has a `switch` but only one regime. Set `regimes` to their number.")


def _reads(model: Any, params: Params) -> tuple[tuple[str, ...], bool]:
    """What the laws take from a trade, and whether the value's move depends on the value."""
    rows: dict[str, list[Row]] = {}

    def laws(name: str, params: Params, anything: Array, *value: Array) -> list[Any]:
        rows[name] = [Row({"opens": anything > 0}, anything) for _ in range(model.regimes)]
        tables = model.tabulate(params)
        return [law_of(model, name, tables, row, *value, regime=k) for k, row in enumerate(rows[name])]

    def others(params: Params, anything: Array) -> None:
        for name in model.observes:
            for law in laws(name, params, anything, anything):
                if name in ("price", "side") and not law.is_discrete:
                    remedy = "Wrap it in nj.Rounded" if name == "price" else "Give Bernoulli(chance of a buy)"
                    raise InputError(
                        f"{model.name}.{name} gives a continuous law, {type(law).__name__}, whose "
                        f"probabilities do not sum to one over {name}s. {remedy}."
                    )
        if model.regimes > 1:
            laws("switch", params, anything)

    def moves(value: Array, params: Params, anything: Array) -> list[Any]:
        return [as_normals(law) for law in laws("log_return", params, anything, value)]

    jax.eval_shape(others, params, jnp.ones(()))
    traced = jax.make_jaxpr(moves)(1.0, params, 1.0).jaxpr
    reverts = any(used is traced.invars[0] for step in traced.eqns for used in step.invars)
    reads = {name: [column for row in each for column in row.read] for name, each in rows.items()}
    for name, columns in reads.items():
        unseen = model.observes[model.observes.index(name) :] if name in model.observes else model.observes
        if early := [column for column in columns if column in unseen]:
            raise InputError(
                f"{model.name}.{name} reads trade[{early[0]!r}], which is not drawn yet, so the model's "
                "probabilities would not sum to one. The value moves, the regime switches, and then each "
                f"column of `observes` {tuple(model.observes)} is drawn given those before it."
            )
    return tuple(dict.fromkeys(column for columns in reads.values() for column in columns)), reverts

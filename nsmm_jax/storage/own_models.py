"""A fit of a model of one's own, whose code no file holds. It opens without the class, and whole with it.

The file describes the parameters, and keeps the laws' values at a few trades, by which to know them again.
"""

import dataclasses
import functools
from typing import Any, NoReturn

import jax
import numpy as np
from jax import Array

from nsmm_jax.data import Tape
from nsmm_jax.fitting.result import Fit
from nsmm_jax.models import model_for
from nsmm_jax.models.base import BaseModel, Parameter, Params, Trades
from nsmm_jax.models.clustering import Hierarchy
from nsmm_jax.models.model import Model
from nsmm_jax.posterior.space import Space
from nsmm_jax.runtime.errors import InputError
from nsmm_jax.storage.priors import build_prior

ROWS = 8
OFFSETS = np.array([-2.6, -0.8, 0.3, 1.4])[:, None]  # of the value from the price, in ticks
FLAT = {
    "family": "Normal",
    "arguments": {"loc": 0.0, "scale": 1.0},
}  # for a fixed parameter, which needs none


@dataclasses.dataclass(frozen=True, eq=False)
class Absent(BaseModel):
    """What a file knows of a model."""

    record: dict[str, Any] = dataclasses.field(default_factory=dict, repr=False)
    priors: dict[str, Any] = dataclasses.field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        record = self.record
        vars(self).update(
            name=record["name"], observes=tuple(record["observes"]), clustered=record["clustered"]
        )

    def parameters(self) -> dict[str, Parameter]:
        return {
            name: Parameter(unit, float(low), float(high), build_prior(self.priors.get(name, FLAT)), example)
            for name, (unit, low, high, example) in self.record["parameters"].items()
        }

    def whole_sigma(self, params: Params, tape: Tape) -> np.ndarray | None:
        return self.record["whole_sigma"] and np.array(self.record["whole_sigma"])

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(
            f"This needs the laws of {self.name}, and a saved fit holds no code. Open it with "
            f"load(path, model={self.name}()). Without that it has its summary, draws and trades."
        )

    covariates = start = sample = for_tape = _refuse


def describe_model(fit: Fit) -> dict[str, Any] | None:
    """JSON for a model of one's own."""
    model = fit.model
    if isinstance(model, Absent):
        return model.record
    if not isinstance(model, Model) or not model.statement:
        return None
    # JSON has no number for an infinite limit.
    limits = {name: [p.unit, str(p.low), str(p.high), p.example] for name, p in model.parameters().items()}
    return {
        "name": model.name,
        "observes": model.observes,
        "clustered": model.clustered,
        "parameters": limits,
        "whole_sigma": None if fit.whole_sigma is None else fit.whole_sigma.tolist(),
        "laws": _laws(model, fit).tolist(),
    }


def absent_model(settings: dict[str, Any]) -> Absent:
    return Absent(Hierarchy(tuple(settings["hierarchy"])), settings["own_model"], settings["priors"])


def with_model(fit: Fit, given: Any) -> Fit:
    """`fit` with the `given` model in place of its absent one. The priors stay those that were saved."""
    absent = fit.model
    if not isinstance(absent, Absent):
        raise InputError(f"This is a fit of the built-in {absent.name} model. Leave `model` out.")
    model = model_for(given, fit.tick, absent.hierarchy.steps)
    remedy = f"Give {absent.name} as it was then, or leave `model` out, or fit the trades again."
    if not isinstance(model, Model) or {*model.parameter_names} != {*absent.parameter_names}:
        raise InputError(f"The saved fit's parameters are {', '.join(absent.parameter_names)}. {remedy}")
    if model.parameter_names != absent.parameter_names:
        raise InputError(
            f"The saved fit's priors came in the order {', '.join(absent.parameters())}. {remedy}"
        )
    found, saved = _laws(model, fit), absent.record["laws"]
    if len(found) != len(saved) or not np.allclose(found, saved, rtol=1e-5, atol=1e-200):
        raise InputError(f"The laws of {model.name} are not those that were fitted. {remedy}")
    space = Space(model, fit.space.priors, fit.space.fixed)
    space.low, space.high = fit.space.low, fit.space.high
    return dataclasses.replace(fit, space=space)


def _laws(model: Model, fit: Fit) -> np.ndarray:
    rows = np.linspace(1, len(fit.tape) - 1, ROWS).astype(int)
    trades = {name: column[rows] for name, column in model.covariates(fit.tape).items()}
    return np.concatenate([np.ravel(each) for each in _at_trades(model, fit.params, trades)])


@functools.partial(jax.jit, static_argnums=0)
def _at_trades(model: Model, params: Params, trades: Trades) -> list[Array]:
    params, price = model.tabulate(params), trades["price"]
    mean, variance, weight = model.move(params, trades, price).expanded()
    seen = model.observation(params, model.annotate(params, trades), price + OFFSETS, 0.0)
    return [seen, *((weight * each).sum(axis=0) for each in (mean, variance, variance**2))]

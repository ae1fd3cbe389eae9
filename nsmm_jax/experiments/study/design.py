"""What a study simulates and how it fits it: one design, or a grid of them."""

import inspect
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from numpyro.distributions import Distribution

from nsmm_jax.fitting.clustering import Method
from nsmm_jax.fitting.fit import Settings
from nsmm_jax.models import model_for
from nsmm_jax.models.base import BaseModel
from nsmm_jax.models.book.model import Book
from nsmm_jax.models.simulation import book_truth, require_design, simulate, true_params
from nsmm_jax.posterior.space import Space
from nsmm_jax.runtime.errors import InputError, require_choice, require_count

Treatment = Literal["joint", "known", "frequencies"]

MOST_DESIGNS, LEAST_TRADES, MOST_TRADES = 1000, 20, 2_000_000
SEQUENCES = ("clustering", "hierarchy")  # arguments whose single value is itself a sequence


@dataclass(frozen=True, eq=False)
class Design:
    arguments: dict[str, Any]  # of `simulate`, but for the seed and the parameters
    model: BaseModel
    truth: dict[str, float]
    fit_model: BaseModel
    fit_clustering: Treatment
    priors: Mapping[str, Distribution]
    fixed: Mapping[str, float]

    @classmethod
    def of(
        cls, given: dict[str, Any], priors: Mapping[str, Distribution], fixed: Mapping[str, float]
    ) -> Self:
        """From one value for each argument of `study` that may vary."""
        given = dict(given)
        fit_name, treatment = given.pop("fit_model"), given.pop("fit_clustering")
        bound = inspect.signature(simulate).bind(**given)
        bound.apply_defaults()
        arguments = dict(bound.arguments)
        params, weights = arguments.pop("params"), arguments.pop("clustering")
        require_design(
            arguments.pop("seed"), *(arguments[name] for name in ("days", "trades_per_day", "price", "tick"))
        )
        model, fit_model = (
            model_for(name, arguments["tick"], arguments["hierarchy"])
            for name in (arguments["model"], fit_name or arguments["model"])
        )
        if isinstance(model, Book):
            truth, sigma = book_truth(model, weights, params)
            truth |= {} if sigma is None else {"sigma": sigma}
        else:
            truth = true_params(model, weights, params)
        design = cls(arguments, model, truth, fit_model, treatment, priors, fixed)
        design._check()
        return design

    @property
    def size(self) -> int:
        return self.arguments["days"] * self.arguments["trades_per_day"]

    def settings(self, truth: Mapping[str, float], tolerance: float) -> Settings:
        """Of one replicate's fit."""
        known = {
            name: truth[name] for name in self.fit_model.clustering_names if self.fit_clustering == "known"
        }
        method: Method = "frequencies" if self.fit_clustering == "frequencies" else "likelihood"
        return Settings(None, method, self.priors, known | dict(self.fixed), tolerance=tolerance)

    def _check(self) -> None:
        require_count("days × trades_per_day", self.size, LEAST_TRADES, MOST_TRADES)
        require_choice("fit_clustering", self.fit_clustering, get_args(Treatment))
        if self.fit_clustering == "known" and not {*self.fit_model.clustering_names} <= {*self.truth}:
            raise InputError(
                f'The {self.model.name} model has no clustering weights to know. Use fit_clustering="joint".'
            )
        self.fit_model.check(dict(self.fixed))
        if {*self.fit_model.parameters()} <= {*self.fixed}:
            raise InputError("Every parameter is fixed, so there is nothing to estimate. Free at least one.")
        Space(self.fit_model, self.priors, self.fixed)


def grid(arguments: dict[str, Any]) -> tuple[list[str], list[dict[str, Any]]]:
    """The names of the arguments given as lists, and every combination of their values."""
    varied = {name: list(values) for name, values in arguments.items() if _is_list(name, values)}
    if not 0 < (count := math.prod(map(len, varied.values()))) <= MOST_DESIGNS:
        raise InputError(f"The lists make {count:,} designs. Give from 1 to {MOST_DESIGNS:,}.")
    for name, values in varied.items():
        values[:] = [tuple(value) if np.ndim(value) else value for value in values]
        if len(set(values)) < len(values):
            raise InputError(f"{name} lists a value twice. Give each once.")
    return list(varied), [
        arguments | dict(zip(varied, values, strict=True)) for values in itertools.product(*varied.values())
    ]


def _is_list(name: str, value: Any) -> bool:
    if isinstance(value, str) or not isinstance(value, Sequence | np.ndarray | pd.Series | pd.Index):
        return False
    return name not in SEQUENCES or any(np.ndim(each) for each in value)

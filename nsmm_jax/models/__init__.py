"""Laws for the value and for prices: densities and samplers in pure JAX."""

import copy
from collections.abc import Sequence

from nsmm_jax.models.base import BaseModel
from nsmm_jax.models.bidask.model import BidAsk
from nsmm_jax.models.book.model import Book
from nsmm_jax.models.model import Model
from nsmm_jax.models.nsmm import NSMM
from nsmm_jax.models.stated.statement import read
from nsmm_jax.runtime.errors import InputError
from nsmm_jax.runtime.precision import float64

MODELS: dict[str, type[BaseModel]] = {model.name: model for model in (Book, NSMM, BidAsk)}


def model_named(name: str) -> type[BaseModel]:
    if name not in MODELS:
        raise InputError(f"There is no model {name!r}. Choose from {', '.join(MODELS)}.")
    return MODELS[name]


@float64
def model_for(model: str | BaseModel, tick: float, hierarchy: Sequence[int] | None = None) -> BaseModel:
    """The model of that name for this tick, or the model itself, with its laws read if they are its own."""
    if isinstance(model, str):
        return model_named(model).for_tick(tick, hierarchy)
    if isinstance(model, type) and issubclass(model, BaseModel):
        raise InputError(f"Give an instance of the model, {model.__name__}(), not its class.")
    if not isinstance(model, BaseModel):
        raise InputError(
            f"A model is one of {', '.join(MODELS)}, or an instance of a subclass of nsmm_jax.Model, not "
            f"{type(model).__name__}."
        )
    if not isinstance(model, Model) or type(model) in MODELS.values() or model.statement:
        return model
    if model.clustered and not model.hierarchy.steps:
        model = copy.copy(model)
        vars(model).update(hierarchy=NSMM.for_tick(tick, hierarchy).hierarchy)
    return read(model)

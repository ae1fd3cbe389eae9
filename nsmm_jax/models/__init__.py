"""Laws for the value and for prices: densities and samplers in pure JAX."""

from collections.abc import Sequence

from nsmm_jax.models.base import BaseModel
from nsmm_jax.models.bidask.model import BidAsk
from nsmm_jax.models.book.model import Book
from nsmm_jax.models.nsmm import NSMM
from nsmm_jax.runtime.errors import InputError

MODELS: dict[str, type[BaseModel]] = {model.name: model for model in (Book, NSMM, BidAsk)}


def model_named(name: str) -> type[BaseModel]:
    if name not in MODELS:
        raise InputError(f"There is no model {name!r}. Choose from {', '.join(MODELS)}.")
    return MODELS[name]


def model_for(model: str | BaseModel, tick: float, hierarchy: Sequence[int] | None = None) -> BaseModel:
    """The model of that name for this tick, or the model itself."""
    return model if isinstance(model, BaseModel) else model_named(model).for_tick(tick, hierarchy)

"""Laws for the value and for prices: densities and samplers in pure JAX."""

from nsmm_jax.models.base import Model
from nsmm_jax.models.bidask.model import BidAsk
from nsmm_jax.models.nsmm import NSMM
from nsmm_jax.runtime.errors import InputError

MODELS: dict[str, type[Model]] = {model.name: model for model in (NSMM, BidAsk)}


def model_named(name: str) -> type[Model]:
    if name not in MODELS:
        raise InputError(f"There is no model {name!r}. Choose from {', '.join(MODELS)}.")
    return MODELS[name]

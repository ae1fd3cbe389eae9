"""Calling a law that is stated for one trade: for many trades at once, and with mistakes named."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from numpyro.distributions import Distribution

from nsmm_jax.models.base import Params, Trades
from nsmm_jax.models.stated.rounded import Rounded
from nsmm_jax.runtime.errors import InputError

NOT_NUMBERS = jax.errors.ConcretizationTypeError, jax.errors.TracerArrayConversionError
HINT = (
    "Its arguments are JAX's stand-ins for numbers, so use jax.numpy, not math or NumPy, and jnp.where, "
    "not `if`. Only `regime` is a plain integer."
)


class Row(Mapping[str, Array]):
    """One trade as a law sees it. Reading a column that it lacks gives `anything`, and is recorded."""

    def __init__(self, trade: Trades, anything: Array | None = None) -> None:
        self.trade, self.anything = trade, anything
        self.read: dict[str, None] = {}

    def __getitem__(self, name: str) -> Array:
        self.read[name] = None
        name = "grid_price" if name == "price" else name
        return self.trade[name] if self.anything is None else self.trade.get(name, self.anything)

    def __iter__(self) -> Iterator[str]:
        raise InputError('A law cannot list the columns of `trade`. Read each by name, as in trade["size"].')

    def __len__(self) -> int:
        return len(self.trade)


def law_of(model: Any, name: str, params: Params, trade: Trades | Row, *value: Array, regime: int) -> Any:
    """The distribution that the method `name` gives. It is passed `regime` if it asks for it."""
    method, where = getattr(model, name), f"{model.name}.{name}"
    arguments = params, trade if isinstance(trade, Row) else Row(trade), *value
    signature = inspect.signature(method)
    asked = {"regime": regime} if "regime" in signature.parameters else {}
    try:
        signature.bind(*arguments, **asked)
    except TypeError:
        wanted = f"self, params, trade{', value' * len(value)}"
        raise InputError(f"{where} must take ({wanted}), and then `regime` if it needs it.") from None
    try:
        law = method(*arguments, **asked)
    except KeyError as error:
        if error.args and isinstance(error.args[0], str):
            raise InputError(
                f"{where} reads {error.args[0]!r}, which has no prior. Add it to `priors`, which has "
                f"{', '.join(model.priors)}."
            ) from error
        raise
    except NOT_NUMBERS as error:
        raise InputError(f"{where} cannot be compiled. {HINT}") from error
    if not isinstance(law, Distribution):
        raise InputError(f"{where} must return a NumPyro distribution, not {type(law).__name__}.")
    if law.shape() != ():
        raise InputError(
            f"{where} gives a law of shape {law.shape()}, and must give the law of one number. It is stated "
            "for one trade: each parameter, each column and the value is a single number."
        )
    return law


def each_trade(function: Callable[..., Any], params: Params, trades: Trades, *columns: Any) -> Any:
    """`function(params, trade, *entries)` for every trade. A parameter may have an entry for each too."""
    size = len(trades["price"])
    axes = {name: 0 if jnp.shape(entry) == (size,) else None for name, entry in params.items()}
    return jax.vmap(function, (axes, 0, *[0] * len(columns)))(params, trades, *columns)


def probability(law: Distribution, seen: Array) -> Array:
    """Of what was `seen`; its density, if the law is continuous."""
    if isinstance(law, Rounded):
        return law.probability(seen)
    possible = law.support(seen)
    # An impossible number would give NaN derivatives even where it is masked.
    safe = jnp.where(possible, seen, law.support.feasible_like(seen))
    return jnp.where(possible, jnp.exp(law.log_prob(safe.astype(int) if law.is_discrete else safe)), 0.0)

"""The filter that a model needs, and the posterior that it gives."""

import numpy as np

from nsmm_jax.fitting.book.filter import SideFilter
from nsmm_jax.fitting.book.laplace import laplace
from nsmm_jax.lattice.filter import Filter
from nsmm_jax.lattice.value_filter import ValueFilter
from nsmm_jax.models.base import BaseModel, Params, Trades
from nsmm_jax.models.book.model import Book
from nsmm_jax.models.model import Model
from nsmm_jax.posterior.posterior import Posterior
from nsmm_jax.posterior.solve import solve
from nsmm_jax.posterior.space import Space


def filter_for(model: BaseModel, trades: Trades, params: Params) -> Filter:
    """For parameters near these `params`."""
    if isinstance(model, Book):
        return SideFilter(model, trades)
    assert isinstance(model, Model)
    return ValueFilter(model, trades, params)


def find_posterior(
    space: Space, trades: Trades, tolerance: float, start: np.ndarray | None = None
) -> Posterior:
    start = space.start(trades) if start is None else start
    filter = filter_for(space.model, trades, space.params(start))
    if isinstance(filter, SideFilter):
        return laplace(space, filter, start, tolerance, space.model.temper(trades))
    return solve(space, filter, start, tolerance, space.model.temper(trades))

"""Many IF2 searches at once: from one point, or from all over a box."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from nsmm_jax.runtime.errors import InputError, require_count
from nsmm_jax.volatility.particles.iterated import iterated_filter
from nsmm_jax.volatility.particles.noise import streams
from nsmm_jax.volatility.particles.search_result import Search
from nsmm_jax.volatility.particles.state_space import Params
from nsmm_jax.volatility.returns import checked

MOST_SEARCHES = 10_000


def local_search(returns: ArrayLike, params: Params, searches: int = 20, **settings: Any) -> Search:
    """Independent searches from `params`. `settings` are those of `iterated_filter`."""
    require_count("searches", searches, 1, MOST_SEARCHES)
    return iterated_filter(returns, [dict(params)] * searches, **settings)


def global_search(
    returns: ArrayLike,
    box: Mapping[str, tuple[float, float]] | None = None,
    searches: int = 100,
    seed: int = 0,
    **settings: Any,
) -> Search:
    """Searches from points drawn uniformly in `box`, a (lowest, highest) for each parameter.

    The default box suits the leverage model at the returns' scale. `settings` are those of `iterated_filter`.
    """
    require_count("searches", searches, 1, MOST_SEARCHES)
    if box is None and "model" in settings:
        raise InputError("Give a box for your model: the lowest and highest start of each parameter.")
    box = box or _leverage_box(2 * float(np.log(checked(returns).root_mean_square)))
    if not all(np.shape(ends) == (2,) and ends[0] <= ends[1] for ends in box.values()):
        raise InputError("Each entry of the box must be a pair, (lowest, highest).")
    generator = np.random.default_rng(streams(seed, 1))
    starts = pd.DataFrame({name: generator.uniform(*ends, searches) for name, ends in box.items()})
    return iterated_filter(returns, starts, seed=seed, **settings)


def _leverage_box(log_variance: float) -> dict[str, tuple[float, float]]:
    return {
        "sigma_nu": (0.005, 0.05),
        "mu_h": (log_variance - 1, log_variance),
        "phi": (0.9, 0.99),
        "sigma_eta": (0.5, 1.0),
        "g_0": (-2.0, 2.0),
        "h_0": (log_variance - 1, log_variance + 1),
    }

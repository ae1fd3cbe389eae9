"""The parameters' posterior as trades arrive.

The tape is fitted again at every halving of its length. Between two such fits, the scores of the trades
that were added say how the estimates moved.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from nsmm_jax.fitting.filters import filter_for, find_posterior
from nsmm_jax.models.base import Trades
from nsmm_jax.posterior.errors import parameter_influence
from nsmm_jax.posterior.posterior import Posterior
from nsmm_jax.posterior.solve import TOLERANCE
from nsmm_jax.posterior.space import Space

FEWEST_TRADES = 20
FEWEST_BRIDGED = 300  # trades; with fewer, the posterior is too skewed for scores to say how it moved
FEWEST_MEMORIES = 6  # of the filter; likewise, for a value that moves slowly
ROUGH = 0.25  # a tolerance, for a posterior that is nearly normal
BETWEEN = 14  # rows from one fit to the next


def running_estimates(space: Space, trades: Trades, posterior: Posterior) -> pd.DataFrame:
    """Each parameter's mean and sd, indexed by the number of trades seen."""
    later, rows = posterior, {int(posterior.ends[-1]): (posterior.mean, posterior.sd)}
    fewest = max(posterior.ends[-1] // 64, FEWEST_TRADES)
    memory = filter_for(space.model, trades, space.params(posterior.normal.mean)).memory
    while len(space) and later.ends[-1] > fewest:
        bridged = later.ends[-1] >= 2 * max(FEWEST_BRIDGED, FEWEST_MEMORIES * memory)
        seen = max(int(later.ends[-1] * (1 / 2 if bridged else 2 / 3)), fewest)
        first = {name: column[:seen] for name, column in trades.items()}
        # A skewed posterior gets just what `fit` would give it.
        earlier = find_posterior(space, first, *((ROUGH, later.normal.mean) if bridged else (TOLERANCE,)))
        rows |= dict(_between(space, earlier, later) if bridged else ()) | {
            int(seen): (earlier.mean, earlier.sd)
        }
        later = earlier
    columns = [f"{name}{suffix}" for name in space.names for suffix in ("", "_sd")]
    table = [np.column_stack(row).ravel() for row in rows.values()]
    return pd.DataFrame(table, pd.Index(list(rows), name="trades"), columns).sort_index()


def _between(space: Space, earlier: Posterior, later: Posterior) -> Iterator[tuple[int, tuple]]:
    """Precision grows with the trades, and the mean is a bridge from one fit to the other."""
    first, last = earlier.ends[-1], later.ends[-1]
    marks = np.append(0, later.ends)
    totals = np.vstack([np.zeros(len(space)), parameter_influence(space, later).cumsum(axis=0)])
    at_first = np.array([np.interp(first, marks, column) for column in totals.T])
    for mark in np.unique(np.searchsorted(marks, np.linspace(first + 1, last, BETWEEN, endpoint=False))):
        share = (marks[mark] - first) / (last - first)
        before, after = (1 - share) / earlier.sd**2, share / later.sd**2
        detour = (totals[mark] - (1 - share) * at_first - share * totals[-1]) / later.sd**2
        mean = (before * earlier.mean + after * later.mean + detour) / (before + after)
        inside = np.minimum(earlier.mean, later.mean), np.maximum(earlier.mean, later.mean)
        # A first-order step must not cross a limit.
        mean = np.clip(mean, (space.low + inside[0]) / 2, (space.high + inside[1]) / 2)
        yield int(marks[mark]), (mean, (before + after) ** -0.5)

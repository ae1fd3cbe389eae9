"""The tables that the paper prints: estimates, fractional parts and spreads by trade size."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import ndtri

from nsmm_jax.fitting.clustering import Clustering, clustering_draws, clustering_measures
from nsmm_jax.lattice.filter import Reading
from nsmm_jax.models.clustering import Hierarchy
from nsmm_jax.posterior.errors import batch_sd, parameter_influence, robust_reading_sds, spread_sd
from nsmm_jax.posterior.posterior import Posterior
from nsmm_jax.posterior.space import Space
from nsmm_jax.runtime.errors import InputError, require_level

SIZE_BUCKETS = (100, 500, 1000, 5000, 10000)


def summary_table(
    space: Space, posterior: Posterior, clustering: Clustering, tick: float, level: float
) -> pd.DataFrame:
    """Each row's unit is in `attrs["units"]`."""
    require_level(level)
    model, probabilities = space.model, ((1 - level) / 2, 0.5, (1 + level) / 2)
    parameter_sds = batch_sd(parameter_influence(space, posterior), posterior.ends)
    rows, units = {}, {}

    def add_normal(
        name: str, unit: str, mean: float, sd: float, robust_sd: float, most: float = np.inf
    ) -> None:
        rows[name], units[name] = (
            [mean, sd, robust_sd, *np.clip(mean + sd * ndtri(probabilities), 0, most)],
            unit,
        )

    free = np.column_stack([posterior.mean, posterior.sd, parameter_sds, posterior.quantiles(probabilities)])
    for name, parameter in model.parameters().items():
        known = space.fixed.get(name)
        rows[name] = free[space.names.index(name)] if known is None else [known, 0, 0, known, known, known]
        units[name] = parameter.unit

    for name, loading in clustering_measures(model).items():
        unit = {"psi": "index", "displacement": "ticks"}.get(name, "probability")
        add_normal(name, unit, *clustering.estimate(loading), most=np.inf if unit == "ticks" else 1.0)
        if name in space.names:
            rows[name] = free[space.names.index(name)]
        elif loading @ np.isin(model.clustering_names, space.names):
            rows[name][3:] = np.quantile(clustering_draws(space, posterior) @ loading, probabilities)

    per_trade = tick / posterior.ends[-1]
    mean, sd, robust = (
        Reading(*sums)
        for sums in (posterior.reading_mean, posterior.reading_sd, robust_reading_sds(posterior))
    )
    spreads = {
        "spread": (mean.spread, spread_sd(mean, sd), robust.spread),
        "spread_plugin": (mean.spread_plugin, sd.spread_plugin, robust.spread_plugin),
    }
    for name, sums in spreads.items():
        add_normal(name, "currency", *(per_trade * each for each in sums))

    labels = [f"{100 * probability:g}%" for probability in probabilities]
    table = pd.DataFrame(
        np.array(list(rows.values()), float), list(rows), ["mean", "sd", "robust_sd", *labels]
    )
    table.attrs["units"] = units
    return table


def fractions_table(
    hierarchy: Hierarchy, tick: float, price: np.ndarray, clustering: Clustering
) -> pd.DataFrame:
    """How often each fractional part occurs, beside what the clustering gives a uniform value."""
    period = hierarchy.period
    counts = np.bincount(price.astype(np.int64) % period, minlength=period)
    binary = period * tick == 1
    labels = [
        str(Fraction(residue, period)) if binary else f"{residue * tick:.10g}" for residue in range(period)
    ]
    table = pd.DataFrame(
        {"trades": counts, "frequency": counts / len(price)}, pd.Index(labels, name="fraction")
    )
    if len(clustering.weights):
        table["model"] = np.asarray(hierarchy.arrivals(clustering.weights)).sum(axis=1) / period
    return table


def spreads_table(values: pd.DataFrame, buckets: Sequence[float]) -> pd.DataFrame:
    """Share-weighted spreads for each range of sizes that has trades, and for all."""
    edges = np.array([0, *buckets, np.inf], float)
    if np.any(~(np.diff(edges) > 0)):
        raise InputError(
            f"The buckets must be positive sizes in rising order, such as (100, 500), not {buckets}."
        )
    size = (
        pd.to_numeric(values["size"], errors="coerce")
        if "size" in values
        else pd.Series(np.nan, values.index)
    )
    size = size.to_numpy(float, na_value=np.nan)
    sized = np.isfinite(size) & (size > 0)
    if not sized.any():
        means = values[["spread", "spread_plugin"]].mean()
        return pd.DataFrame({"trades": len(values), **means}, pd.Index(["all"], name="size"))
    labels = [
        f"{low:,g} < size ≤ {high:,g}" if high < np.inf else f"{low:,g} < size"
        for low, high in pairwise(edges)
    ]
    size, bucket = size[sized], np.searchsorted(edges, size[sized]) - 1
    costs = {name: values[name].to_numpy()[sized] * size for name in ("spread", "spread_plugin")}
    columns = {"trades": None, "shares": size, **costs}
    sums = pd.DataFrame(
        {name: np.bincount(bucket, each, len(labels)) for name, each in columns.items()}, labels
    )
    sums = pd.concat([sums[sums["trades"] > 0], sums.sum().to_frame("all").T]).astype({"trades": int})
    sums[list(costs)] = sums[list(costs)].div(sums["shares"], axis=0)
    return sums.rename_axis("size")

"""The tables that the paper prints: estimates, fractional parts and spreads by trade size."""

from fractions import Fraction

import numpy as np
import pandas as pd
from scipy.special import ndtri

from nsmm_jax.fitting.clustering import Clustering, clustering_draws, clustering_measures
from nsmm_jax.intraday.bands import Groups, lognormal_band
from nsmm_jax.lattice.filter import Reading
from nsmm_jax.measures.sizes import Buckets, size_ranges, sizes
from nsmm_jax.models.clustering import Hierarchy
from nsmm_jax.posterior.errors import batch_sd, parameter_influence, robust_reading_sds, spread_sd
from nsmm_jax.posterior.posterior import Posterior
from nsmm_jax.posterior.space import Space
from nsmm_jax.runtime.errors import require_level


def interval_probabilities(level: float) -> tuple[float, float, float]:
    require_level(level)
    return (1 - level) / 2, 0.5, (1 + level) / 2


def summary_table(
    space: Space,
    posterior: Posterior,
    clustering: Clustering,
    tick: float,
    level: float,
    whole_sigma: np.ndarray | None = None,
) -> pd.DataFrame:
    """Each row's unit is in `attrs["units"]`."""
    model, probabilities = space.model, interval_probabilities(level)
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

    if whole_sigma is not None:
        if "sigma" in rows:
            rows["sigma_parameter"], units["sigma_parameter"] = rows["sigma"], units["sigma"]
        mean_sigma = whole_sigma.mean()
        slopes = np.linalg.lstsq(posterior.draws - posterior.draws.mean(axis=0), whole_sigma - mean_sigma)[0]
        robust_sd = batch_sd(parameter_influence(space, posterior) @ slopes, posterior.ends)
        rows["sigma"] = [mean_sigma, whole_sigma.std(), robust_sd, *np.quantile(whole_sigma, probabilities)]
        units["sigma"] = "a year"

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
    order = sorted(rows, key=lambda name: (name != "spread", name != "sigma"))
    table = pd.DataFrame(
        np.array([rows[name] for name in order], float), order, ["mean", "sd", "robust_sd", *labels]
    )
    table.attrs["units"] = units
    return table


def answer_table(summary: pd.DataFrame, mean_price: float) -> pd.DataFrame:
    """The spread and σ in everyday units."""
    spread, sigma = (summary.loc[name, ["mean", "5%", "95%"]] for name in ("spread", "sigma"))
    rows = {
        "Effective spread": (spread, "what buying and at once selling costs, in the prices' currency"),
        "In basis points": (1e4 * spread / mean_price, "the same, in hundredths of a percent of the price"),
        "Volatility, %": (100 * sigma, "the sd of a year's change in the value, from trading hours alone"),
    }
    table = [[*figures, meaning] for figures, meaning in rows.values()]
    return pd.DataFrame(table, list(rows), ["estimate", "5%", "95%", "meaning"])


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


def spreads_table(
    values: pd.DataFrame,
    buckets: Buckets,
    doubt: float = 0.0,
    level: float = 0.9,
    slope_doubt: float = 0.0,
) -> pd.DataFrame:
    """Share-weighted spreads for each range of sizes that has trades, and for all.

    Each interval allows for serial dependence, and for the relative error, `doubt`, that all rows share.
    `slope_doubt` adds to that for each unit of log size from the usual.
    """
    size = sizes(values)
    sized = ~np.isnan(size)
    labels, bucket = size_ranges(size[sized], buckets)
    away = np.log(np.where(sized, size, 1.0))
    away -= away[sized].mean() if sized.any() else 0.0

    def rows(chosen: np.ndarray, weights: np.ndarray, group: np.ndarray) -> pd.DataFrame:
        groups = Groups(group)
        (spread, error), (plugin, _), (unusual, _) = (
            groups.ratios(np.asarray(each)[chosen] * weights, weights)
            for each in (values["spread"], values["spread_plugin"], away)
        )
        relative = np.hypot(error / np.maximum(spread, 1e-300), np.hypot(doubt, slope_doubt * unusual))
        band = lognormal_band("", spread, relative, level)
        counts = {"trades": groups.counts, "shares": np.bincount(group, weights)}
        return pd.DataFrame({**counts, "spread": spread, **band, "spread_plugin": plugin})

    if not sized.any():
        equal = rows(~sized, np.ones(len(size)), np.zeros(len(size), int)).drop(columns="shares")
        return equal.set_axis(pd.Index(["all"], name="size"))
    table = pd.concat([rows(sized, size[sized], group) for group in (bucket, 0 * bucket)])
    return table.set_axis(pd.Index([*labels, "all"], name="size"))

"""Figures of a simulation study: errors and coverage by design, and the ranks of a calibration."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from nsmm_jax.experiments.study.calibration import Calibration
from nsmm_jax.experiments.study.result import Study
from nsmm_jax.report.labels import ANNUAL, SPREADS, label
from nsmm_jax.report.style import BLUE, ORANGE, Plot, canvas
from nsmm_jax.runtime.errors import InputError, require_count

SHOWN = ("sigma", "rho", "value", "spread", "spread_plugin")
MOST_COLUMNS = 3
LIMITS = {"bias": (-np.inf, np.inf), "rmse": (0, np.inf), "coverage_90": (0, 1)}


def plot_study(study: Study, quantities: list[str] | None = None) -> Figure:
    """A column for each quantity: its bias, RMSE and 90% coverage in each design, ± 2 Monte Carlo errors.

    The first argument that varies runs along the axis, and the others make separate lines.
    """
    table = study.summary().dropna(subset="bias").reset_index()
    known = list(table["quantity"].unique())
    quantities = quantities or [name for name in SHOWN if name in known]
    if unknown := [name for name in quantities if name not in known]:
        raise InputError(f"The study has no truth for {', '.join(unknown)}. Choose from {', '.join(known)}.")
    along, others = study.varied[:1], list(study.varied[1:])
    table["design"] = table[along[0]].map(str) if along else ""
    table["line"] = [", ".join(f"{name}={row[name]}" for name in others) for _, row in table.iterrows()]
    figure = Plot(figsize=(0.8 + 2.5 * len(quantities), 6.5), layout="constrained")
    grid = figure.subplots(3, len(quantities), sharex=True, squeeze=False)
    for column, name in zip(grid.T, quantities, strict=True):
        for axes, (measure, aim) in zip(
            column, {"bias": 0, "rmse": 0, "coverage_90": 0.9}.items(), strict=True
        ):
            axes.axhline(aim, color="0.7", linewidth=0.8)
            for line, rows in table[table["quantity"] == name].groupby("line", sort=False):
                middle, half = rows[measure].to_numpy(), 2 * rows[f"{measure}_mcse"].to_numpy()
                ends = np.clip([middle - half, middle + half], *LIMITS[measure])
                axes.errorbar(rows["design"], middle, np.abs(ends - middle), fmt="o-", label=line)
            axes.margins(x=0.15)
        column[-1].set_ylim(min(column[-1].get_ylim()[0], 0.75), 1.02)
        unit = "a fraction a year" if name in ANNUAL else "in currency" * (name in ("value", *SPREADS))
        column[0].set_title(f"{label(name)}\n{unit}", fontsize=10)
    for axes, meaning in zip(grid[:, 0], ["bias", "RMSE", "90% intervals' coverage"], strict=True):
        axes.set_ylabel(meaning)
    if others:
        figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside right upper")
    figure.supxlabel("".join(along))
    figure.suptitle(study.headline())
    return figure


def plot_calibration(calibration: Calibration, bins: int = 20) -> Figure:
    """A histogram of each quantity's ranks, over the band that holds 99% of uniform counts."""
    from scipy.stats import binom  # slow to import

    require_count("bins", bins, 2, 1000)
    ranks, tests = calibration.ranks, calibration.uniformity()
    figure, grid = canvas(ranks.shape[1], MOST_COLUMNS, 1.9)
    for axes, name in zip(grid, ranks, strict=True):
        axes.axhspan(*binom.interval(0.99, len(ranks), 1 / bins), color="0.88")
        counts, edges = np.histogram(ranks[name], bins, (0, 1))
        axes.stairs(counts, edges, fill=True, alpha=0.6, color=BLUE if tests.loc[name, "uniform"] else ORANGE)
        axes.set(xlim=(0, 1), title=f"{label(name)}: p = {tests.loc[name, 'p_value']:.2g}")
        axes.yaxis.set_major_locator(NullLocator())
    figure.supxlabel("posterior probability below the truth")
    figure.suptitle(calibration.headline(), fontsize=10)
    return figure

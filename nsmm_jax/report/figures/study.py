"""Figures of a simulation study: errors and coverage by design, and the ranks of a calibration."""

import itertools

import numpy as np

from nsmm_jax.experiments.study.calibration import Calibration
from nsmm_jax.experiments.study.result import Study
from nsmm_jax.report.charts.axis import Axis, percent
from nsmm_jax.report.charts.chart import (
    BLUE,
    COLOURS,
    ORANGE,
    PALE,
    Chart,
    Panel,
)
from nsmm_jax.report.charts.plotter import as_figure
from nsmm_jax.report.labels import ANNUAL, SPREADS, label
from nsmm_jax.runtime.errors import InputError, require_count

SHOWN = ("sigma", "rho", "value", "spread", "spread_plugin")
NUDGE = 0.04  # between lines whose bars would hide each other
# Each one's name, its aim, and the least and the most that it can be.
MEASURES = {
    "bias": ("Bias", 0, -np.inf, np.inf),
    "rmse": ("RMSE", 0, 0, np.inf),
    "coverage_90": ("90% intervals' coverage", 0.9, 0, 1),
}


@as_figure
def plot_study(study: Study, quantities: list[str] | None = None) -> Chart:
    """A column for each quantity: its bias, RMSE and 90% coverage in each design, ± 2 Monte Carlo errors.

    The first argument that varies runs along the axis, and the others make separate lines.
    """
    table = study.summary().dropna(subset="bias").reset_index()
    known = list(table["quantity"].unique())
    quantities = quantities or [name for name in SHOWN if name in known]
    if unknown := [name for name in quantities if name not in known]:
        raise InputError(f"The study has no truth for {', '.join(unknown)}. Choose from {', '.join(known)}.")
    along, others = study.varied[:1], list(study.varied[1:])
    table["at"], designs = (table[along[0]].map(str) if along else table["quantity"].str[:0]).factorize()
    table["line"] = [", ".join(f"{name}={row[name]}" for name in others) for _, row in table.iterrows()]
    across = Axis("".join(along), -0.5, len(designs) - 0.5, ticks=dict(enumerate(designs)))
    panels = []
    for (measure, (meaning, aim, least, most)), name in itertools.product(MEASURES.items(), quantities):
        panels.append(panel := Panel(across, Axis(meaning * (name == quantities[0]))))
        panel.rule("y", aim)
        lines = table[table["quantity"] == name].groupby("line", sort=False)
        for count, (line, rows) in enumerate(lines):
            at, colour = rows["at"] + NUDGE * (count - (len(lines) - 1) / 2), COLOURS[count % len(COLOURS)]
            middle, half = rows[measure], 2 * rows[f"{measure}_mcse"]
            panel.line(at, middle, colour, line, marker="o")
            panel.ranges("y", at, (middle - half).clip(least), (middle + half).clip(upper=most), colour)
        if measure == "bias":
            unit = "a fraction a year" if name in ANNUAL else "in currency" * (name in ("value", *SPREADS))
            panel.title = f"{label(name)}\n{unit}"
        elif measure == "coverage_90":
            panel.y.format, panel.y.high = percent, 1.01
            panel.y.take([0.75])
    width = max(0.8 + 2.4 * len(quantities), 5)
    return Chart.grid(panels, len(quantities), 2.1, title=study.headline(), width=width)


@as_figure
def plot_calibration(calibration: Calibration, bins: int = 20) -> Chart:
    """A histogram of each quantity's ranks, over the band that holds 99% of uniform counts."""
    from scipy.stats import binom  # slow to import

    require_count("bins", bins, 2, 1000)
    ranks, tests, panels = calibration.ranks, calibration.uniformity(), []
    across = Axis("Rank of the truth", 0, 1, most=4)
    counts = Axis("Replicates", 0, integer=True, most=4)
    fewest, most = binom.interval(0.99, len(ranks), 1 / bins)
    for name in ranks:
        panels.append(panel := Panel(across, counts, f"{label(name)}: p = {tests.loc[name, 'p_value']:.2g}"))
        panel.stripe("y", fewest, most, PALE, "99% of uniform counts")
        heights, edges = np.histogram(ranks[name], bins, (0, 1))
        verdict = (BLUE, "uniform") if tests.loc[name, "uniform"] else (ORANGE, "not uniform")
        panel.stairs(edges, heights, *verdict)
    return Chart.grid(panels, 3 + (len(panels) > 9), 1.7, title=calibration.headline())

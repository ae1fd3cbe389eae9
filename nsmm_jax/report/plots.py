"""Every figure, as `nsmm_jax.plots`. Each function returns a Matplotlib `Figure` and leaves pyplot alone."""

from nsmm_jax.report.figures.checks import plot_checks
from nsmm_jax.report.figures.comparison import plot_comparison
from nsmm_jax.report.figures.costs import plot_fractions, plot_impact, plot_signature, plot_spreads
from nsmm_jax.report.figures.crosscheck import plot_chain_ranks, plot_crosscheck, plot_trace
from nsmm_jax.report.figures.decomposition import plot_against_value, plot_autocorrelations, plot_components
from nsmm_jax.report.figures.intraday import plot_days, plot_intraday, plot_spot_volatility
from nsmm_jax.report.figures.panel import plot_panel
from nsmm_jax.report.figures.pooling import plot_pooling
from nsmm_jax.report.figures.posterior import plot_marginals, plot_pairs, plot_running
from nsmm_jax.report.figures.study import plot_calibration, plot_study
from nsmm_jax.report.figures.value import plot_value
from nsmm_jax.report.figures.volatility import (
    plot_filter,
    plot_first_look,
    plot_forecasts,
    plot_search_pairs,
    plot_traces,
    plot_volatility,
)

__all__ = [
    "plot_against_value",
    "plot_autocorrelations",
    "plot_calibration",
    "plot_chain_ranks",
    "plot_checks",
    "plot_comparison",
    "plot_components",
    "plot_crosscheck",
    "plot_days",
    "plot_filter",
    "plot_first_look",
    "plot_forecasts",
    "plot_fractions",
    "plot_impact",
    "plot_intraday",
    "plot_marginals",
    "plot_pairs",
    "plot_panel",
    "plot_pooling",
    "plot_running",
    "plot_search_pairs",
    "plot_signature",
    "plot_spot_volatility",
    "plot_spreads",
    "plot_study",
    "plot_trace",
    "plot_traces",
    "plot_value",
    "plot_volatility",
]

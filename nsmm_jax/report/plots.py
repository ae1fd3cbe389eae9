"""Every figure, as `nsmm_jax.plots`. Each function returns a Matplotlib `Figure` and leaves pyplot alone."""

from nsmm_jax.report.check_plots import plot_checks
from nsmm_jax.report.comparison_plots import plot_comparison
from nsmm_jax.report.cost_plots import plot_fractions, plot_signature, plot_spreads
from nsmm_jax.report.crosscheck_plots import plot_chain_ranks, plot_crosscheck, plot_trace
from nsmm_jax.report.decomposition_plots import plot_against_value, plot_autocorrelations, plot_components
from nsmm_jax.report.intraday_plots import plot_days, plot_impact, plot_intraday, plot_spot_volatility
from nsmm_jax.report.panel_plots import plot_panel
from nsmm_jax.report.pooling_plots import plot_pooling
from nsmm_jax.report.posterior_plots import plot_marginals, plot_pairs, plot_running
from nsmm_jax.report.study_plots import plot_calibration, plot_study
from nsmm_jax.report.value_plots import plot_value
from nsmm_jax.report.volatility_plots import (
    plot_filter,
    plot_first_look,
    plot_forecasts,
    plot_traces,
    plot_volatility,
)
from nsmm_jax.report.volatility_plots import plot_pairs as plot_search_pairs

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

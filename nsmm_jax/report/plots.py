"""Every figure, as `nsmm_jax.plots`. Each function returns a Matplotlib `Figure` and leaves pyplot alone."""

from nsmm_jax.report.cost_plots import plot_fractions, plot_intraday, plot_signature, plot_spreads
from nsmm_jax.report.decomposition_plots import plot_against_value, plot_autocorrelations, plot_components
from nsmm_jax.report.panel_plots import plot_panel
from nsmm_jax.report.posterior_plots import plot_marginals, plot_pairs, plot_running
from nsmm_jax.report.value_plots import plot_value

__all__ = [
    "plot_against_value",
    "plot_autocorrelations",
    "plot_components",
    "plot_fractions",
    "plot_intraday",
    "plot_marginals",
    "plot_pairs",
    "plot_panel",
    "plot_running",
    "plot_signature",
    "plot_spreads",
    "plot_value",
]

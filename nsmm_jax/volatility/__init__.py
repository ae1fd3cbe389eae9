"""Daily volatility: GARCH against stochastic leverage, with a particle filter and IF2 for any model."""

from nsmm_jax.volatility.analysis import Analysis, analyse
from nsmm_jax.volatility.comparison import Comparison, compare
from nsmm_jax.volatility.description import FirstLook, first_look
from nsmm_jax.volatility.fitted import FittedModel
from nsmm_jax.volatility.from_trades import TradesAnalysis, analyse_trades
from nsmm_jax.volatility.garch.batch import GarchBatch, fit_garch_batch
from nsmm_jax.volatility.garch.fit import GarchFit, fit_garch
from nsmm_jax.volatility.har import HarFit, fit_har
from nsmm_jax.volatility.leverage.fit import LeverageFit, fit_leverage
from nsmm_jax.volatility.leverage.mcmc import FilterCheck, crosscheck_filter
from nsmm_jax.volatility.leverage.model import (
    LEVERAGE,
    leverage_filter,
    leverage_log_likelihood,
    simulate_leverage,
)
from nsmm_jax.volatility.particles.filtering import Filtered, particle_filter
from nsmm_jax.volatility.particles.iterated import iterated_filter
from nsmm_jax.volatility.particles.noise import Noise
from nsmm_jax.volatility.particles.search_result import Search
from nsmm_jax.volatility.particles.searches import global_search, local_search
from nsmm_jax.volatility.particles.state_space import StateSpaceModel
from nsmm_jax.volatility.returns import log_returns

__all__ = [
    "LEVERAGE",
    "Analysis",
    "Comparison",
    "FilterCheck",
    "Filtered",
    "FirstLook",
    "FittedModel",
    "GarchBatch",
    "GarchFit",
    "HarFit",
    "LeverageFit",
    "Noise",
    "Search",
    "StateSpaceModel",
    "TradesAnalysis",
    "analyse",
    "analyse_trades",
    "compare",
    "crosscheck_filter",
    "first_look",
    "fit_garch",
    "fit_garch_batch",
    "fit_har",
    "fit_leverage",
    "global_search",
    "iterated_filter",
    "leverage_filter",
    "leverage_log_likelihood",
    "local_search",
    "log_returns",
    "particle_filter",
    "simulate_leverage",
]

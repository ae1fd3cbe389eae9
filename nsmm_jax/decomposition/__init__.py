"""Wu and Moody's multi-effect decomposition of tick prices."""

from nsmm_jax.decomposition.result import Decomposition, decompose
from nsmm_jax.decomposition.simulation import simulate_quotes

__all__ = ["Decomposition", "decompose", "simulate_quotes"]

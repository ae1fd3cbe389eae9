"""Files and frames to clean trades, quotes and daily prices."""

from nsmm_jax.data.markets import Market, market_named
from nsmm_jax.data.tape import Tape, prepare

__all__ = ["Market", "Tape", "market_named", "prepare"]

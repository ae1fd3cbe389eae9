"""Hidden stochastic volatility with jumps: `path` smooths it, `causal` filters it, `tables` shows it."""

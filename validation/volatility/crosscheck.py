"""The particle filter against NUTS, on the last 100 days of the NASDAQ series that ships with `arch`."""

import sys

from nsmm_jax import volatility
from validation.volatility.series import arch_returns

if __name__ == "__main__":
    returns = arch_returns()["NASDAQ"][-100:]
    params = {"sigma_nu": 0.05, "mu_h": 0.0, "phi": 0.95, "sigma_eta": 0.9, "g_0": -0.6, "h_0": -0.5}
    check = volatility.crosscheck_filter(returns - returns.mean(), params, draws=10_000)
    print(check)
    sys.exit(0 if check.agrees else 1)

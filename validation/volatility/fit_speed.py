"""`fit_leverage` from a fresh process, with imports and compilation, and then warm on longer series."""

import time

from validation.common import seconds
from validation.volatility.series import arch_returns, sample_returns

if __name__ == "__main__":
    samples = sample_returns()
    start = time.perf_counter()
    from nsmm_jax import volatility

    fit = volatility.fit_leverage(samples["Apple"], seed=0)
    print(f"Apple, cold: {fit.log_likelihood:.2f} in {time.perf_counter() - start:.1f} s")
    for name, returns in {**samples, "NASDAQ": arch_returns()["NASDAQ"]}.items():
        taken = seconds(lambda returns=returns: volatility.fit_leverage(returns - returns.mean()), 2)
        print(f"{name}, {len(returns)} days, warm: {taken:.1f} s")

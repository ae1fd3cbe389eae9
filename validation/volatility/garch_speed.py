"""GARCH(1,1) against `arch`, warm: one fit, and a batch of 1,000."""

import warnings

import numpy as np
from arch import arch_model

from nsmm_jax import volatility
from validation.common import seconds
from validation.volatility.series import arch_returns, sample_returns, simulated_garch

BATCH, TIMED_IN_ARCH = 1000, 40


def with_arch(returns):
    return arch_model(returns, rescale=False).fit(disp="off", show_warning=False).loglikelihood


def single(name, returns):
    returns = returns / returns.std()  # the scale that suits arch
    volatility.fit_garch(returns)
    ours = seconds(lambda: volatility.fit_garch(returns).log_likelihood, 20)
    theirs = seconds(lambda: with_arch(returns), 10)
    print(
        f"{name:14} {len(returns):5} days {1e3 * ours:.2f} ms, arch {1e3 * theirs:.1f}: {theirs / ours:.1f}×"
    )


def batch(name, table):
    volatility.fit_garch_batch(table[:, :40]).summary()
    ours = seconds(lambda: volatility.fit_garch_batch(table).summary())
    some = table.T[:: BATCH // TIMED_IN_ARCH].copy()
    theirs = seconds(lambda: list(map(with_arch, some)), 2) * BATCH / len(some)
    print(f"{name:42} {len(table):5} days {ours:7.2f} s,  arch {theirs:7.1f} s:  {theirs / ours:.0f}×")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    generator, real = np.random.default_rng(0), arch_returns()
    print("One fit")
    for name, returns in {**sample_returns(), **real}.items():
        single(name, returns)
    single("no clustering", generator.normal(size=1000))
    print(f"{BATCH:,} fits; arch fits them one by one, and is timed on {TIMED_IN_ARCH}")
    windows = np.lib.stride_tricks.sliding_window_view(real["NASDAQ"], 1000)
    batch("NASDAQ windows", windows[::4][:BATCH].T)
    for days, alpha, beta in [
        (500, 0.1, 0.85),
        (1000, 0.1, 0.85),
        (2500, 0.08, 0.9),
        (1000, 0.05, 0.9),
        (1000, 0, 0),
    ]:
        batch(f"simulated, alpha {alpha}, beta {beta}", simulated_garch(generator, days, alpha, beta, BATCH))

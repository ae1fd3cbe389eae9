"""The particle filter and IF2 against pypomp's `vectorized` mode, warm, with 2,000 particles.

pypomp needs Python 3.12 or later: `pip install pypomp`. It runs in float32, its default.
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from nsmm_jax import volatility
from validation.common import seconds
from validation.volatility.series import APPLE_REPORT, SP500_NOTES, arch_returns, sample_returns

try:
    import pypomp
except ImportError:
    print("Skipped: install pypomp, on Python 3.12 or later.")
    sys.exit(0)

PARTICLES, PASSES = 2000, 2


def rinit(theta_, key, covars, t0):
    return {"G": theta_["g_0"], "H": theta_["h_0"]}


@pypomp.vectorized
def rproc(X_, theta_, key, covars, t, dt):
    normals = jax.random.normal(key, (2, len(X_["H"])))
    phi, g = theta_["phi"], X_["G"] + theta_["sigma_nu"] * normals[0]
    leverage = jnp.tanh(g) * (t > 0)  # averaging over Y_0 leaves no leverage on the first day
    shock = leverage * covars["previous"] * jnp.exp(-X_["H"] / 2) + jnp.sqrt(1 - leverage**2) * normals[1]
    return {
        "G": g,
        "H": theta_["mu_h"] * (1 - phi) + phi * X_["H"] + theta_["sigma_eta"] * jnp.sqrt(1 - phi**2) * shock,
    }


def dmeas(Y_, X_, theta_, covars, t):
    return -0.5 * (jnp.log(2 * jnp.pi) + X_["H"] + Y_["y"] ** 2 * jnp.exp(-X_["H"]))


def transformed(positive, fraction):
    def transform(theta):
        sigmas = {name: positive(theta[name]) for name in ("sigma_nu", "sigma_eta")}
        return {**theta, **sigmas, "phi": fraction(theta["phi"])}

    return transform


def side_by_side(name, returns, params, seeds, searches=0):
    times, start = np.arange(len(returns) + 1.0), pypomp.PompParameters(params)
    peer = pypomp.Pomp(
        ys=pd.DataFrame({"y": returns}, index=times[1:]),
        covars=pd.DataFrame({"previous": np.append(0, returns)}, index=times),
        theta=start,
        t0=0.0,
        nstep=1,
        rinit=rinit,
        rproc=rproc,
        dmeas=dmeas,
        statenames=["G", "H"],
        par_trans=pypomp.ParTrans(
            to_est=transformed(jnp.log, jax.scipy.special.logit),
            from_est=transformed(jnp.exp, jax.nn.sigmoid),
        ),
    )
    sds = {key: 0.1 if key.endswith("_0") else 0.02 for key in params}
    walk = pypomp.RWSigma(sds, init_names=["g_0", "h_0"]).geometric_cooling(0.5)

    def their_filter(seed=0):
        peer.pfilter(J=PARTICLES, key=jax.random.key(seed), theta=start)
        return np.asarray(peer.results_history[-1].logLiks).item()

    def our_filter(seed=0):
        return volatility.leverage_log_likelihood(returns, params, PARTICLES, seed)

    def their_search():
        peer.mif(J=PARTICLES, M=PASSES, rw_sd=walk, key=jax.random.key(0), theta=start)

    def our_search():
        return volatility.iterated_filter(returns, params, PARTICLES, PASSES).params

    print(f"{name}, {len(returns)} days")
    for label, calls, passes in [
        ("filter", (our_filter, their_filter), 1),
        ("IF2", (our_search, their_search), PASSES),
    ]:
        ours, theirs = (seconds(call) * 1e9 / (PARTICLES * len(returns) * passes) for call in calls)
        print(f"  {label:6} {ours:5.1f} ns a particle and day, pypomp {theirs:5.1f}: {theirs / ours:.1f}×")
    ours, theirs = (np.array([call(seed) for seed in range(seeds)]) for call in (our_filter, their_filter))
    print(
        f"  one filter over {seeds} seeds: {ours.mean():.2f}, sd {ours.std(ddof=1):.3f}; "
        f"pypomp {theirs.mean():.2f}, sd {theirs.std(ddof=1):.3f}"
    )
    if searches:
        poor = [{**params, "mu_h": params["mu_h"] + 1, "sigma_eta": 0.4, "g_0": 0.0}] * searches
        peer.mif(J=PARTICLES, M=10, rw_sd=walk, key=jax.random.key(1), theta=pypomp.PompParameters(poor))
        ends = volatility.iterated_filter(returns, poor, PARTICLES, 10).ends, peer.results()[list(params)]
        ours, theirs = (
            pd.Series(volatility.leverage_filter(returns, end).log_likelihood for _, end in table.iterrows())
            for table in ends
        )
        print(
            f"  {searches} searches of 10 passes from a poor start end at {ours.mean():.2f}, "
            f"sd {ours.std():.2f}; pypomp {theirs.mean():.2f}, sd {theirs.std():.2f}"
        )


if __name__ == "__main__":
    samples, nasdaq = sample_returns(), arch_returns()["NASDAQ"][-750:]
    side_by_side("Apple", samples["Apple"], APPLE_REPORT, 100, searches=20)
    side_by_side("S&P 500", samples["S&P 500"], SP500_NOTES, 50)
    moving = {"sigma_nu": 0.02, "mu_h": -0.3, "phi": 0.93, "sigma_eta": 0.9, "g_0": -0.8, "h_0": 0.5}
    side_by_side("NASDAQ", nasdaq - nasdaq.mean(), moving, 100)

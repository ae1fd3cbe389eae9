"""A model of one's own that uses everything at once, and the same in dense NumPy with no shared code."""

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from scipy import special, stats

import nsmm_jax as nj

YEAR = 252 * 23_400
LEVEL = 720.0
PARAMS = {"sigma": 0.35, "ratio": 2.0, "pull": 3000.0, "jumps": 0.06, "stay": 0.9, "scale": 0.5, "df": 4.0}


class Everything(nj.Model):
    """Jumps, mean reversion, regimes in the move and in the noise, sizes, and sides that may be unknown."""

    regimes = 2
    observes = ("price", "side")
    priors = {
        "sigma": dist.LogNormal(-1.0, 0.3),
        "ratio": dist.LogNormal(0.7, 0.2),
        "pull": dist.LogNormal(8.0, 0.5),
        "jumps": dist.Beta(3.0, 50.0),
        "stay": dist.Beta(45.0, 5.0),
        "scale": dist.LogNormal(-0.7, 0.5),
        "df": dist.Gamma(8.0, 2.0),
    }

    def log_return(self, params, trade, value, regime):
        sd = params["sigma"] * params["ratio"] ** regime * jnp.sqrt(trade["gap"])
        mean = params["pull"] * trade["gap"] * jnp.log(LEVEL / value)
        which = dist.Categorical(jnp.array([1 - params["jumps"], params["jumps"]]))
        return dist.MixtureSameFamily(which, dist.Normal(mean, jnp.array([sd, 4 * sd])))

    def switch(self, params, trade, regime):
        return dist.Bernoulli([1 - params["stay"], params["stay"] ** 2][regime])

    def price(self, params, trade, value, regime):
        scale = params["scale"] * (1 + regime) * (trade["size"] / 500) ** 0.2
        return nj.Rounded(dist.StudentT(params["df"], value, scale))

    def side(self, params, trade, value):
        return dist.Bernoulli(logits=trade["price"] - value)


def everything_tape(size=120):
    """With a few tied stamps and unknown sides."""
    trades = nj.simulate(1, 1, 1500, model=Everything(), **PARAMS)[:size].copy()
    trades.loc[[20, 21, 27], "time"] = trades["time"][[19, 19, 26]].to_numpy()
    trades.loc[::7, "side"] = 0
    return trades


def move_density(p, gap, regime, before, after):
    """Of the log value `after`."""
    sd, mean = (
        p["sigma"] * p["ratio"] ** regime * gap**0.5,
        before + p["pull"] * gap * (np.log(LEVEL) - before),
    )
    bells = [
        np.exp(-(((after - mean) / each) ** 2) / 2) / (each * np.sqrt(2 * np.pi)) for each in (sd, 4 * sd)
    ]
    return (1 - p["jumps"]) * bells[0] + p["jumps"] * bells[1]


def switches(p):
    return np.array([[p["stay"], 1 - p["stay"]], [1 - p["stay"] ** 2, p["stay"] ** 2]])


def seen(p, trade, value):
    """[regime, value]"""
    away, scale = trade.price * 16 - value, p["scale"] * np.array([[1], [2]]) * (trade.size / 500) ** 0.2
    price = stats.t.cdf((away + 0.5) / scale, p["df"]) - stats.t.cdf((away - 0.5) / scale, p["df"])
    return price * (special.expit(trade.side * away) if trade.side else 1.0)


def gaps(trades):
    return trades["time"].diff().dt.total_seconds().fillna(0).to_numpy() / YEAR


def dense_filter(trades, p, cell=1 / 8):
    """The log-likelihood given the first trade, and the value's filtered mean and regime 1's chance."""
    value = np.arange(trades["price"].min() * 16 - 12, trades["price"].max() * 16 + 12, cell)
    mass, logs, total, means = np.ones((2, len(value))), np.log(value), 0.0, []
    for number, (trade, gap) in enumerate(zip(trades.itertuples(), gaps(trades), strict=True)):
        if gap:
            kernels = [move_density(p, gap, k, logs[:, None], logs) * cell / value for k in (0, 1)]
            # A gap too short for this grid must not gain mass.
            mass = np.array([mass[k] / np.maximum(kernels[k].sum(1), 1) @ kernels[k] for k in (0, 1)])
        mass = switches(p).T @ mass * seen(p, trade, value)
        total += np.log(mass.sum()) * bool(number)
        mass /= mass.sum()
        means.append((mass.sum(axis=0) @ value, mass[1].sum()))
    return total, np.array(means)

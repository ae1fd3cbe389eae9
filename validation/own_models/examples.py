"""Models of one's own, written with public names alone."""

import jax.numpy as jnp
import numpyro.distributions as dist

import nsmm_jax as nj


class Student(nj.Model):
    priors = {
        "sigma": dist.LogNormal(-1.0, 1.0),
        "scale": dist.LogNormal(0.0, 1.0),
        "df": dist.LogNormal(1.5, 0.7),
    }

    def price(self, params, trade, value):
        return nj.Rounded(dist.StudentT(params["df"], value, params["scale"]))


class Sized(nj.Model):
    priors = {
        "sigma": dist.LogNormal(-1.0, 1.0),
        "scale": dist.LogNormal(0.0, 1.0),
        "power": dist.Normal(0.0, 0.5),
    }

    def price(self, params, trade, value):
        return nj.Rounded(dist.Logistic(value, params["scale"] * (trade["size"] / 500) ** params["power"]))


class Regimes(nj.Model):
    regimes = 2
    priors = {
        "calm": dist.LogNormal(-1.5, 0.5),
        "ratio": dist.TruncatedNormal(3.0, 1.0, low=1.0),
        "switch": dist.Beta(2.0, 100.0),
        "scale": dist.LogNormal(-1.0, 1.0),
    }

    def switch(self, params, trade, regime):
        return dist.Bernoulli(params["switch"] if regime == 0 else 1 - params["switch"])

    def log_return(self, params, trade, value, regime):
        sigma = params["calm"] * params["ratio"] ** regime
        return dist.Normal(-(sigma**2) * trade["gap"] / 2, sigma * jnp.sqrt(trade["gap"]))

    def price(self, params, trade, value):
        return nj.Rounded(dist.Logistic(value, params["scale"]))


class Sides(nj.Model):
    observes = ("side", "price")
    priors = {
        "sigma": dist.LogNormal(-1.0, 1.0),
        "buys": dist.Beta(5.0, 5.0),
        "half_spread": dist.LogNormal(0.0, 1.0),
        "scale": dist.LogNormal(-1.0, 1.0),
    }

    def side(self, params, trade, value):
        return dist.Bernoulli(params["buys"])

    def price(self, params, trade, value):
        return nj.Rounded(dist.Logistic(value + trade["side"] * params["half_spread"], params["scale"]))


class Jumps(nj.Model):
    priors = {
        "diffusion": dist.LogNormal(-1.0, 1.0),
        "jumps_a_day": dist.LogNormal(2.5, 1.0),
        "jump_sd": dist.LogNormal(-5.5, 0.5),
        "scale": dist.LogNormal(-1.0, 1.0),
    }

    def log_return(self, params, trade, value):
        chance = -jnp.expm1(-252 * params["jumps_a_day"] * trade["gap"])
        sd = params["diffusion"] * jnp.sqrt(trade["gap"])
        ways = [dist.Normal(0.0, sd), dist.Normal(0.0, jnp.hypot(sd, params["jump_sd"]))]
        return dist.MixtureGeneral(dist.Categorical(jnp.array([1 - chance, chance])), ways)

    def price(self, params, trade, value):
        return nj.Rounded(dist.Logistic(value, params["scale"]))


class Reverting(nj.Model):
    priors = {
        "sigma": dist.LogNormal(-1.0, 1.0),
        "pulls_a_day": dist.LogNormal(2.5, 1.0),
        "level": dist.Normal(45.0, 1.0),
        "scale": dist.LogNormal(-1.0, 1.0),
    }

    def log_return(self, params, trade, value):
        share = -jnp.expm1(-252 * params["pulls_a_day"] * trade["gap"])
        away = jnp.log(params["level"] / (value * trade["tick"]))
        return dist.Normal(share * away, params["sigma"] * jnp.sqrt(trade["gap"]))

    def price(self, params, trade, value):
        return nj.Rounded(dist.Logistic(value, params["scale"]))


TRUTHS = {
    Student: {"sigma": 0.32, "scale": 0.6, "df": 3.0},
    Sized: {"sigma": 0.32, "scale": 0.6, "power": 0.25},
    Regimes: {"calm": 0.25, "ratio": 3.5, "switch": 0.02, "scale": 0.3},
    Sides: {"sigma": 0.32, "buys": 0.55, "half_spread": 0.8, "scale": 0.3},
    Jumps: {"diffusion": 0.32, "jumps_a_day": 20.0, "jump_sd": 0.005, "scale": 0.3},
    Reverting: {"sigma": 0.32, "pulls_a_day": 20.0, "level": 45.2, "scale": 0.3},
}

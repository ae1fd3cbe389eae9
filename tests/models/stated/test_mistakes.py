"""Each mistake is named before the filter is compiled, and no edit meets stale code."""

import dataclasses

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest

import nsmm_jax as nj
from nsmm_jax.fitting import fit as fitting
from nsmm_jax.models import model_for
from nsmm_jax.models.nsmm import NSMM

PRIORS = {"sigma": dist.LogNormal(-1.0, 1.0), "scale": dist.LogNormal(0.0, 1.0)}
TRADES = pd.DataFrame(
    {
        "time": pd.date_range("1999-07-06 10:00", periods=30, freq="10s"),
        "price": 45 + np.arange(30) % 3 / 16,
        "size": np.arange(30) * 100,
        "venue": "N",
        "lots": np.arange(30) % 3,
        "depth": np.where(np.arange(30) == 4, np.nan, 1.0),
    }
)
SETTINGS = {"power": 1.0}


def logistic(self, params, trade, value):
    return nj.Rounded(dist.Logistic(value, params["scale"]))


def model(**members):
    return type("Mine", (nj.Model,), {"priors": PRIORS, "price": logistic} | members)()


def noise(scale):
    return {"price": lambda self, params, trade, value: nj.Rounded(dist.Normal(value, scale(params, trade)))}


class Doubled(nj.Rounded):
    def probability(self, value):
        return 2 * super().probability(value)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"priors": {}}, "needs `priors`"),
        ({"priors": PRIORS | {"scale": 0.5}}, "prior for scale must be"),
        ({"priors": PRIORS | {"spread": PRIORS["scale"]}}, "cannot call a parameter 'spread'"),
        ({"priors": {"scale": PRIORS["scale"]}}, "reads 'sigma', which has no prior"),
        ({"price": None}, "needs a method price"),
        ({"price": lambda self, params, value: None}, r"must take \(self, params, trade, value\)"),
        ({"price": lambda self, params, trade, value: value}, "must return a NumPyro distribution"),
        ({"price": lambda self, params, trade, value: dist.Normal(value)}, "do not sum to one.*nj.Rounded"),
        ({"price": lambda self, params, trade, value: Doubled(dist.Normal(value))}, "sum to 2, not 1"),
        (
            {"price": lambda self, params, trade, value: nj.Rounded(dist.Normal())},
            "does not follow the value",
        ),
        (noise(lambda params, trade: jnp.ones(3)), r"shape \(3,\)"),
        (noise(lambda params, trade: params["scael"]), "reads 'scael'"),
        (noise(lambda params, trade: np.sqrt(trade["size"])), "use jax.numpy"),
        (noise(lambda params, trade: 1.0 if trade["size"] > 100 else 2.0), "jnp.where"),
        (noise(lambda params, trade: trade["price"]), "not drawn yet"),
        (noise(lambda params, trade: trade["volume"]), "no column named 'volume'"),
        (noise(lambda params, trade: trade["venue"]), "column of numbers named 'venue'"),
        (noise(lambda params, trade: trade["depth"]), "'depth', which is missing .* index 4"),
        (noise(lambda params, trade: trade["size"] / 500), "impossible.*size = 0"),
        (
            noise(lambda params, trade: 1 + jnp.sqrt(params["scale"] * trade["size"])),
            "price gives a law with no derivative",
        ),
        ({"regimes": 2}, "needs a method switch"),
        (
            {"regimes": 2, "switch": lambda self, params, trade: dist.Categorical(jnp.ones(3) / 3)},
            "sum to 0.6667",
        ),
        ({"observes": ("price", "side")}, "needs a method side"),
        (
            {"observes": ("price", "lots"), "lots": lambda self, params, trade, value: dist.Bernoulli(0.5)},
            "lots cannot give the 2 that the trade shows",
        ),
        ({"log_return": lambda self, params, trade, value: dist.Gumbel()}, "mixture of them, not Gumbel"),
        ({"log_return": lambda self, params, trade, value: dist.Normal(0, params["sigma"])}, "sd of 0.368"),
    ],
)
def test_a_mistake_is_named_before_any_filtering(members, message, monkeypatch):
    monkeypatch.delattr(fitting, "find_posterior")
    with pytest.raises(nj.InputError, match=message):
        nj.fit(TRADES, model(**members), tick=1 / 16)


def test_a_class_is_not_a_model():
    with pytest.raises(nj.InputError, match=r"instance of the model, Mine\(\)"):
        nj.fit(TRADES, type(model()))


def test_a_simulation_asks_for_the_columns_that_it_lacks():
    with pytest.raises(nj.InputError, match=r"columns=\{'depth'"):
        nj.simulate(days=1, model=model(**noise(lambda params, trade: trade["depth"])))


def test_models_are_equal_only_while_their_laws_are():
    @dataclasses.dataclass(frozen=True)
    class Tuned(nj.Model):
        factor: float = 1.0
        priors = PRIORS

        def price(self, params, trade, value):
            return nj.Rounded(dist.Normal(value, self.factor * params["scale"] ** SETTINGS["power"]))

    first = model_for(Tuned(), 0.01)
    assert len({first, model_for(Tuned(), 0.01), model_for(first, 0.01)}) == 1
    others = [model_for(Tuned(1 + 1e-12), 0.01), model_for(model(), 0.01), model_for(model(), 0.01)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(SETTINGS, "power", 1.5)
        others.append(model_for(Tuned(), 0.01))
    assert len({first, *others}) == 5
    assert others[0].statement != first.statement


def test_a_law_that_is_replaced_leaves_its_quick_hooks_behind():
    class Jumpy(NSMM):
        def log_return(self, params, trade, value):
            return dist.Laplace(0.0, params["sigma"] * jnp.sqrt(trade["gap"]))

    class Smooth(NSMM):
        price = logistic

    assert (Jumpy.observation, Smooth.observation) == (NSMM.observation, nj.Model.observation)
    assert model_for(Jumpy(), 0.01).parameter_names == ("mu", "sigma", "rho", "alpha", "beta")

"""`Fit.to_arviz`."""

from typing import Any

import numpy as np

from nsmm_jax.fitting.result import Fit
from nsmm_jax.lattice.filter import named
from nsmm_jax.models.model import Model
from nsmm_jax.runtime.errors import InputError, require_choice, require_count, require_seed
from nsmm_jax.runtime.precision import float64
from nsmm_jax.samplers import arviz_adapter
from nsmm_jax.samplers.arviz_adapter import dataset
from nsmm_jax.samplers.convergence import CHAINS
from nsmm_jax.samplers.export import pointwise
from nsmm_jax.samplers.export.replicates import MOST_VALUES, replicates, shown_trades
from nsmm_jax.samplers.prior_draws import prior_points

Draws = dict[str, np.ndarray]


@float64
def to_arviz(fit: Fit, draws: int, by: str, seed: int) -> Any:
    require_count("draws", draws, 100, len(fit.posterior.draws))
    require_choice("by", by, ("stretch", "trade"))
    require_seed(seed)
    space, tape, rng = fit.space, fit.tape, np.random.default_rng(seed)
    if not len(space):
        raise InputError("Every parameter is fixed, so there is no posterior. Free at least one.")
    chosen = rng.choice(len(fit.posterior.draws), draws // CHAINS * CHAINS, replace=False)
    values = fit.posterior.draws[chosen]
    points, rows = space.points(values), shown_trades(len(tape))

    # ArviZ compares any two fits with as many observations. One that explains more than prices has fewer.
    observes = fit.model.observes if isinstance(fit.model, Model) else ("price",)
    others = len(observes) - 1
    if by == "trade":
        where = np.flatnonzero(~tape.opens)[others:]
        log_likelihood = pointwise.by_trade(fit, points)[:, others:]
    else:
        ends = pointwise.stretch_ends(tape, max(pointwise.stretch_count(tape) - others, 1))
        where, log_likelihood = np.append(0, ends[:-1]), pointwise.by_stretch(fit, points, ends)

    replicated = points.reshape(CHAINS, -1, len(space))[:, : MOST_VALUES // len(rows) // CHAINS]
    observed, predicted = replicates(fit, rows, replicated.reshape(-1, len(space)), seed)
    posterior = _derived(fit, points, rng) | dict(zip(space.names, values.T, strict=True))
    if fit.whole_sigma is not None:
        parameter = {"sigma_parameter": posterior["sigma"]} if "sigma" in space.names else {}
        posterior |= parameter | {"sigma": fit.whole_sigma[chosen]}
    names = [f"{name}_parameter" if f"{name}_parameter" in posterior else name for name in space.names]
    prior = space.values(prior_points(space, rng.random(points.shape)))
    own = zip(names, space.priors.values(), space.ranges.values(points).T, strict=True)
    return arviz_adapter.inference_data(
        posterior=_chains(posterior),
        prior=_chains(dict(zip(names, prior.T, strict=True))),
        log_prior=_chains({name: np.asarray(law.log_prob(value)) for name, law, value in own}),
        log_likelihood=_chains({"_and_".join(observes): log_likelihood}, **{by: where}),
        posterior_predictive=_chains(predicted, trade=rows),
        observed_data=dataset(observed, ("trade",), trade=rows),
    )


def _chains(draws: Draws, **places: np.ndarray) -> Any:
    """The draws are independent. They are dealt into chains because ArviZ's summaries expect several."""
    dealt = {name: each.reshape(CHAINS, -1, *each.shape[1:]) for name, each in draws.items()}
    return dataset(dealt, ("chain", "draw", *places), **places)


def _derived(fit: Fit, points: np.ndarray, rng: np.random.Generator) -> Draws:
    """The spread, and σ if it is no parameter: log-normal, with the summary's mean and sd.

    The spread follows the parameters as far as the filter shows it to, and the rest is independent.
    """
    summary, found = fit.summary(), {}
    slopes = {"spread": named(fit.posterior.reading_slopes).spread * fit.tick / len(fit.tape)}
    for name in ("spread", "sigma"):
        mean, sd = summary.loc[name, ["mean", "sd"]]
        if name not in fit.space.names and sd > 0 and mean > 0:
            follows = (points - points.mean(axis=0)) @ slopes.get(name, np.zeros(points.shape[1])) / mean
            variance = np.log1p((sd / mean) ** 2)
            rest = np.sqrt(max(variance - follows.var(), 0)) * rng.standard_normal(len(points))
            found[name] = mean * np.exp(follows + rest - variance / 2)
    return found

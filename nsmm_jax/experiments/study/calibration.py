"""Simulation-based calibration: a truth drawn from the prior has a uniform rank in the posterior."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import pandas as pd
from numpyro.distributions import Beta, Distribution, LogNormal, TruncatedNormal

from nsmm_jax.experiments.study.batch import Replicate
from nsmm_jax.experiments.study.design import Design, Treatment, grid
from nsmm_jax.experiments.study.result import Study
from nsmm_jax.experiments.study.run import TOLERANCE, replicate_seeds, run_replicates
from nsmm_jax.posterior.space import Space
from nsmm_jax.runtime.errors import InputError
from nsmm_jax.runtime.precision import float64

SHORT_DESIGN = {"days": 1, "trades_per_day": 1000}
FALSE_ALARMS = 0.01  # over all the quantities together
LOG_SD, COUNTS = 0.3, 6.0  # default priors: a probability's Beta has seen this many of the rarer outcome
SPARE_DRAWS = 4  # for each one needed, since a prior may reach beyond its parameter's range


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Study):
    """A study whose truths were drawn from the priors of its fits."""

    @property
    def ranks(self) -> pd.DataFrame:
        """[replicate, quantity]: the posterior probability below the truth.

        The spreads are left out. They average filtered estimates, which is no posterior of the tape's mean.
        """
        ranks = self.estimates.pivot(index="replicate", columns="quantity", values="rank")
        return ranks[self.estimates["quantity"].unique()].drop(columns=["spread", "spread_plugin"])

    def uniformity(self) -> pd.DataFrame:
        """Kolmogorov and Smirnov's test for each quantity. `uniform` has Bonferroni's correction."""
        from scipy.stats import kstest  # slow to import

        ranks = self.ranks
        test = kstest(ranks.to_numpy(), "uniform", axis=0)
        table = pd.DataFrame({"mean_rank": ranks.mean(), "distance": test.statistic, "p_value": test.pvalue})
        return table.assign(uniform=table["p_value"] > FALSE_ALARMS / len(table))

    @property
    def calibrated(self) -> bool:
        return bool(self.uniformity()["uniform"].all())

    def headline(self) -> str:
        return f"Calibration on {super().headline()}: ranks are {'' if self.calibrated else 'NOT '}uniform"

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"uniformity": self.uniformity(), "summary": self.summary()}

    def facts(self) -> dict[str, Any]:
        return super().facts() | {"calibrated": self.calibrated}


@float64
def calibrate(
    replicates: int = 200,
    seed: int = 0,
    *,
    fit_clustering: Treatment = "joint",
    priors: Mapping[str, Distribution] | None = None,
    fixed: Mapping[str, float] | None = None,
    tolerance: float = TOLERANCE,
    batch_size: int | None = None,
    **design: Any,
) -> Calibration:
    """Draw each replicate's parameters from the priors, simulate, fit under those priors, and rank the truth.

    The arguments are those of `study`, for one design, by default a day of 1,000 trades. The fit's own
    priors are too wide to simulate from, so parameters without one get a prior around the design's value.
    """
    varied, (cell, *_) = grid(SHORT_DESIGN | design | {"fit_clustering": fit_clustering})
    if varied or "fit_model" in design:
        raise InputError(
            "Calibration takes one design, fitted by its own model. Use study for anything else."
        )
    seeds = replicate_seeds(seed, replicates, 1)
    base = Design.of(cell | {"fit_model": None} | dict(fixed or {}), priors or {}, fixed or {})
    wide = Space(base.model, base.priors, base.fixed)
    chosen = dataclasses.replace(base, priors=_priors_around(wide, base.truth) | dict(base.priors))
    space = Space(base.model, chosen.priors, base.fixed)
    truths = pd.DataFrame(space.params(_draw_points(space, seed, replicates))).to_dict("records")
    if fit_clustering != "joint":
        kept = {name: prior for name, prior in chosen.priors.items() if name in base.model.parameters()}
        chosen = dataclasses.replace(chosen, priors=kept)
    plan = chosen, [Replicate(*pair) for pair in zip(seeds, truths, strict=True)]
    return Calibration(*run_replicates([plan], [{}], tolerance, batch_size), (), (chosen,))


def _priors_around(space: Space, truth: Mapping[str, float]) -> dict[str, Distribution]:
    """Modest priors. A clustering weight's is for its share of what the rounder classes leave."""
    priors, left = {}, 1 - sum(space.fixed.get(name, 0.0) for name in space.model.clustering_names)
    for name, low, high in zip(space.names, space.low, space.high, strict=True):
        centre = truth[name]
        if name in space.model.clustering_names:
            centre, left = centre / max(left, 1e-9), left - centre
        if np.isinf(low):
            priors[name] = space.priors[name]
        elif low < 0:
            priors[name] = TruncatedNormal(centre, (high - low) / 12, low=low, high=high, validate_args=False)
        elif high <= 1:
            centre = float(np.clip(centre, 1e-3, 1 - 1e-3))
            size = COUNTS / min(centre, 1 - centre)
            priors[name] = Beta(size * centre, size * (1 - centre), validate_args=False)
        else:
            priors[name] = LogNormal(np.log(max(centre, 1e-3)), LOG_SD, validate_args=False)
    return priors


def _draw_points(space: Space, seed: int, count: int) -> np.ndarray:
    columns = []
    keys = jax.random.split(jax.random.key(seed), len(space))
    for key, (name, prior), low, high in zip(keys, space.priors.items(), space.low, space.high, strict=True):
        draws = np.asarray(prior.sample(key, (SPARE_DRAWS * count + 100,)))
        columns.append(draws[(draws > low) & (draws < high)][:count])
        if len(columns[-1]) < count:
            raise InputError(
                f"Most of the prior for {name} lies outside {low:g} to {high:g}. Give one inside."
            )
    return space.ranges.points(np.column_stack(columns))

"""The parameters of the law of trades, and their priors.

Each prior is normal on the scale of the parameter's link: the log of a length or the logit of a share.
Prices say little of `impact`, `inside` and `same_side`, so those priors are as narrow as the fits to tapes
whose sides are known.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from numpyro import distributions as dist

from nsmm_jax.models.base import Parameter


class Link(NamedTuple):
    low: float
    high: float
    prior: Callable[[float, float], dist.Distribution]  # from its median and its sd on the link's scale


def _logit_normal(median: float, sd: float) -> dist.Distribution:
    normal = dist.Normal(np.log(median / (1 - median)), sd, validate_args=False)
    return dist.TransformedDistribution(normal, dist.transforms.SigmoidTransform(), validate_args=False)


LENGTH = Link(0.0, np.inf, lambda median, sd: dist.LogNormal(np.log(median), sd, validate_args=False))
SHARE = Link(0.0, 1.0, _logit_normal)
POWER = Link(-np.inf, np.inf, functools.partial(dist.Normal, validate_args=False))

# name: unit, link, the prior's median and sd, and the simulator's example
OF_PRICES = {
    "bounce": ("ticks from the midpoint to a quote", LENGTH, 1.6, 2.0, 0.7),
    "bounce_size": ("power of size", POWER, 0.0, 0.1, 0.0),
    "bounce_activity": ("power of activity", POWER, 0.7, 0.25, 0.6),
    "scatter": ("share of the bounce", LENGTH, 0.3, 0.8, 0.2),
    "impact": ("share of the bounce", SHARE, 0.27, 0.5, 0.25),
    "news": ("annual rate", LENGTH, 0.22, 1.5, 0.25),
    "news_gap": ("power of the gap", POWER, 0.3, 0.15, 0.35),
    "news_activity": ("power of activity", POWER, 0.7, 0.4, 0.6),
    "fat_tail": ("probability", SHARE, 0.12, 1.0, 0.08),
    "still": ("probability", SHARE, 0.18, 1.5, 0.25),
    "revisit": ("probability", SHARE, 0.5, 1.0, 0.6),
    "same_side": ("probability", SHARE, 0.57, 0.15, 0.57),
    "inside": ("probability", SHARE, 0.04, 0.5, 0.04),
    "burst": ("probability", SHARE, 0.075, 1.5, 0.1),
    "sweep": ("probability", SHARE, 0.18, 1.0, 0.1),
    "stride": ("share of the bounce", LENGTH, 1.0, 1.0, 1.0),
    "off_grid": ("probability", SHARE, 0.007, 2.0, 0.005),
    "off_grid_inside": ("probability", SHARE, 0.12, 2.0, 0.2),
}
OF_SIDES = {
    "unstated": ("probability", SHARE, 0.007, 3.0, 0.01),
    "misstated": ("probability", SHARE, 0.007, 1.5, 0.005),
}


@functools.cache
def parameters(sides: bool) -> dict[str, Parameter]:
    table = OF_PRICES | (OF_SIDES if sides else {})
    return {
        name: Parameter(unit, link.low, link.high, link.prior(median, sd), example)
        for name, (unit, link, median, sd, example) in table.items()
    }


def tilted(probability: Any, log_odds: Any) -> Any:
    """The probability whose odds are `probability`'s times exp(`log_odds`)."""
    raised = probability * jnp.exp(log_odds)
    return raised / (1 - probability + raised)

"""A posterior that is pressed against a limit would lie beyond it if it could, so it is no estimate."""

import numpy as np

from nsmm_jax.posterior.posterior import Posterior
from nsmm_jax.posterior.space import Space
from nsmm_jax.runtime.errors import InputError

NATURAL = 0.0, 1.0  # limits at which a true value may well lie
NEAR = 1.35  # sd from the limit. A posterior that peaks there is 1 to 1.32 away, and a flat one 1.73.


def check_limits(space: Space, posterior: Posterior) -> tuple[str, ...]:
    """Refuse a fit that its model says is then void, and give a note for each other pressed parameter."""
    notes = []
    for name, mean, sd, low, high in zip(
        space.names, posterior.mean, posterior.sd, space.low, space.high, strict=True
    ):
        parameter = space.parameters[name]
        for limit in (low, high):
            if (
                np.isfinite(limit)
                and round(limit, 6) not in NATURAL
                and abs(mean - limit) < NEAR * sd < (high - low) / 5
            ):
                if limit == parameter.high and parameter.too_high:
                    raise InputError(parameter.too_high)
                notes.append(
                    f"{name} is pressed against its limit of {limit:g}: read it as a bound, not an estimate."
                )
    return tuple(notes)

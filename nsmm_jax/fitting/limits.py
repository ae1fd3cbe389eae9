"""Posteriors that are no estimates: pressed against a limit that they would pass, or not converged."""

import numpy as np

from nsmm_jax.posterior.posterior import Posterior
from nsmm_jax.posterior.space import Space
from nsmm_jax.runtime.errors import InputError

ROUGH, HOPELESS = 0.5, 20.0  # numerical errors, in posterior sd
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
    if not (error := posterior.accuracy.error) < HOPELESS:
        raise InputError(
            f"The {space.model.name} model is too far from these prices for its fit to converge. Use the "
            "default model, or free any parameters that you fixed."
        )
    if error > ROUGH:
        notes.append(f"This fit is rough: it may be off by {error:.1g} sd. A smaller tolerance refines it.")
    return tuple(notes)

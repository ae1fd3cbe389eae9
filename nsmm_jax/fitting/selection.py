"""The choice of a model for `model="auto"`.

Models are ranked by how near they come to real quotes, not by their evidence, which says how well they
predict prices and little about the spread. So the choice is the same for every tape and period.
"""

from collections.abc import Collection

from nsmm_jax.data import Tape
from nsmm_jax.models import model_for
from nsmm_jax.models.clustering import NAMES

RANKING = ("book", "bidask", "nsmm")


def select(tape: Tape, named: Collection[str] = ()) -> tuple[str, tuple[str, ...]]:
    """The best model that has the `named` parameters, and a note if that is not the best of all."""
    name = max(RANKING, key=lambda name: len(_parameter_names(name, tape) & {*named}))
    note = f"Chose the {name} model for {', '.join(named)}. The {RANKING[0]} model is nearer to real quotes."
    return name, () if name == RANKING[0] else (note,)


def _parameter_names(name: str, tape: Tape) -> set[str]:
    model = model_for(name, tape.tick).for_tape(tape)
    return {*model.parameters(), *(("clustering", *NAMES) if model.clustered else ())}

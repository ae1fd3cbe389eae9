"""One step of the No-U-Turn sampler (Hoffman and Gelman, 2014), in the multinomial form of Betancourt (2017).

A step is a generator: it yields each point at which it needs the density, and is sent the answer. So the
density may be a filter that Python drives, which NumPyro could not trace, and chains can share its calls.
NumPyro's own NUTS does run `lattice_model`, but a gradient inside its `jit` costs several times as much.
"""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

MOST_DEPTH = 8
DIVERGENCE = 1000.0  # an error in the energy


class Place(NamedTuple):
    point: np.ndarray
    log_density: float
    gradient: np.ndarray


class Phase(NamedTuple):
    place: Place
    momentum: np.ndarray  # in the axes of the step's `root`, where it is standard normal


class Tree(NamedTuple):
    """Part of a trajectory, from its `near` end to its `far` one."""

    near: Phase
    far: Phase
    chosen: Place
    log_weight: float
    momentum: np.ndarray  # summed
    ended: bool  # by a U-turn or a divergence


class Step(NamedTuple):
    place: Place
    acceptance: float  # the mean over the trajectory
    diverged: bool


def nuts_step(
    start: Place, root: np.ndarray, size: float, rng: np.random.Generator
) -> Generator[np.ndarray, Place, Step]:
    """The inverse mass matrix is `root.T @ root`. The step is reversible, so it can serve as a proposal."""
    first = Phase(start, rng.standard_normal(len(root)))
    gains: list[float] = []

    def grow(end: Phase, stride: float, depth: int) -> Generator[np.ndarray, Place, Tree]:
        if depth:
            old = yield from grow(end, stride, depth - 1)
            if old.ended:
                return old
            new = yield from grow(old.far, stride, depth - 1)
            return _joined(old, new, new.log_weight - np.logaddexp(old.log_weight, new.log_weight), rng)
        halfway = end.momentum + stride / 2 * (root @ end.place.gradient)
        place = yield end.place.point + stride * (halfway @ root)
        phase = Phase(place, halfway + stride / 2 * (root @ place.gradient))
        gain = _log_weight(phase) - _log_weight(first)
        gains.append(gain if gain > -DIVERGENCE else -DIVERGENCE)
        return Tree(phase, phase, place, gains[-1], phase.momentum, gains[-1] == -DIVERGENCE)

    tree, stride = Tree(first, first, start, 0.0, first.momentum, False), size
    for depth in range(MOST_DEPTH):
        if rng.random() < 0.5:
            tree, stride = tree._replace(near=tree.far, far=tree.near), -stride
        new = yield from grow(tree.far, stride, depth)
        tree = _joined(tree, new, new.log_weight - tree.log_weight, rng)
        if tree.ended:
            break
    return Step(tree.chosen, float(np.exp(np.minimum(gains, 0)).mean()), min(gains) == -DIVERGENCE)


def _log_weight(phase: Phase) -> float:
    return phase.place.log_density - float(phase.momentum @ phase.momentum) / 2


def _joined(old: Tree, new: Tree, log_chance: float, rng: np.random.Generator) -> Tree:
    """Both trees as one, which takes the `new` one's choice with this chance."""
    if new.ended:
        return old._replace(ended=True)
    momentum = old.momentum + new.momentum
    # Each half with the other's nearest point, too: a trajectory that has gone right round looks straight.
    spans = (
        (old.near, new.far, momentum),
        (old.near, new.near, old.momentum + new.near.momentum),
        (old.far, new.far, old.far.momentum + new.momentum),
    )
    turned = any(min(one.momentum @ total, other.momentum @ total) <= 0 for one, other, total in spans)
    chosen = new.chosen if -rng.standard_exponential() < log_chance else old.chosen
    return Tree(old.near, new.far, chosen, np.logaddexp(old.log_weight, new.log_weight), momentum, turned)

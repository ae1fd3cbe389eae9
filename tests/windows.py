"""One short tape and its cross-check, shared so that the sampler is compiled and run once."""

import functools

import nsmm_jax as nj
from tests import oracles

SIZE = 60
SECONDS, TICKS, _ = oracles.draw(3, 2 * SIZE, 720.0, sigma=0.32, rho=0.2, gaps=[0, 0, 10, 60])
TAPE = oracles.frame(SECONDS, TICKS / 16)
WINDOW = TAPE[:SIZE]
OPTIONS = {"model": "nsmm", "tick": 1 / 16, "clustering": oracles.CLUSTERING, "fixed": {"mu": 0.0}}


@functools.cache
def checked():
    return nj.crosscheck(WINDOW, seed=0, **OPTIONS)

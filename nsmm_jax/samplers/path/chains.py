"""Markov chains of the path on all cores, in blocks, with one compilation for every tape of a length."""

import functools
import threading
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from nsmm_jax.fitting.pure import Arrays
from nsmm_jax.posterior.space import Space
from nsmm_jax.runtime.native import tuned_jit
from nsmm_jax.runtime.threads import run_in_threads
from nsmm_jax.samplers.convergence import CHAINS
from nsmm_jax.samplers.numpyro_model import CLUSTERING, PATH, path_model
from nsmm_jax.samplers.path.kernel import PathNUTS, Program, starting_point, strongly_typed

Block = dict[str, np.ndarray]

BLOCK = 32  # draws in one call
WARMUP = 96  # draws
STEPS = 4  # of the kernel, in a draw
SCATTER = 0.7  # of the starting points, in the space's coordinates


class Sampler:
    """The kernel, compiled for tapes in which this many `days` open."""

    def __init__(self, priors: tuple, days: int) -> None:
        self.priors, self.days, self.kernel = dict(priors), days, PathNUTS(path_model)
        self.start, self.advance = jax.jit(self._start), tuned_jit(self._advance)
        self.compiling = threading.Lock()

    def _start(self, key: Array, given: dict[str, Array], tape: Arrays, fixed: dict[str, float]) -> Any:
        program = Program(path_model, (tape, self.priors, fixed, self.days), {})
        start = starting_point(program, key, given)
        return strongly_typed(self.kernel.init(key, WARMUP * STEPS, start, program.args, {}))

    def _advance(self, state: Any, tape: Arrays, fixed: dict[str, float]) -> tuple[Any, dict[str, Array]]:
        args = tape, self.priors, fixed, self.days

        def step(state: Any, _: None) -> tuple[Any, tuple]:
            state = self.kernel.sample(state, args, {})
            return state, (state.z, state.diverging)

        state, (z, diverging) = lax.scan(step, state, length=BLOCK * STEPS)
        sites = jax.vmap(self.kernel.postprocess_fn(args, {}))(
            {name: z[name][STEPS - 1 :: STEPS] for name in z}
        )
        kept = {name: draws for name, draws in sites.items() if name not in (PATH, CLUSTERING)}
        return state, kept | {"divergences": diverging.reshape(BLOCK, STEPS).sum(axis=1)}


compiled_sampler = functools.lru_cache(maxsize=16)(Sampler)


class PathChains:
    """CHAINS chains from scattered starts. Those are rough guesses, and owe nothing to the filter."""

    method, first_draws, most_growth = "path", 384, 2.0

    def __init__(self, tape: Arrays, space: Space, seed: list[int]) -> None:
        days = int(np.count_nonzero(tape.trades["opens"]))
        # The clustering weights share one site, which has its own prior and start.
        sites = [name for name in space.names if name not in tape.model.clustering_names]
        self.sampler = compiled_sampler(tuple((name, space.priors[name]) for name in sites), days)
        self.data = jax.device_put((tape, {name: np.float64(value) for name, value in space.fixed.items()}))
        self.names = space.names
        rng = np.random.default_rng(seed)
        points = space.start(tape.trades) + rng.uniform(-SCATTER, SCATTER, (CHAINS, len(space)))
        keys = [jax.random.key(part) for part in rng.integers(2**63, size=CHAINS)]
        with self.sampler.compiling:
            self.states = [
                self.sampler.start(key, dict(zip(sites, point, strict=False)), *self.data)
                for key, point in zip(keys, points, strict=True)
            ]
            self.blocks: list[list[Block]] = [[] for _ in keys]
            self.stride = 1
            self._advance(0)
        self._warmup = WARMUP // BLOCK

    @property
    def steps(self) -> int:
        """Of the kernel, between the draws that are kept."""
        return STEPS * self.stride

    def extend(self, draws: int, least_kept: int) -> Block:
        """[chain, draw, ...] for each site, after sampling until every chain has `draws` past its warm-up.

        Long chains are thinned, to no fewer than `least_kept` draws. They are long because they move slowly,
        so that loses little, and it bounds both memory and the time that diagnostics take.
        """
        wanted = self._warmup + -(-draws // BLOCK)
        while 2 * self.stride <= min(draws / least_kept, BLOCK):
            self.stride *= 2
            self.blocks = [[_thinned(block, 2) for block in each] for each in self.blocks]

        def run(chain: int) -> Iterator[None]:
            while len(self.blocks[chain]) < wanted:
                self._advance(chain)
                yield

        run_in_threads(map(run, range(CHAINS)), "Sampling", sum(wanted - len(each) for each in self.blocks))
        return {
            name: np.array(
                [np.concatenate([block[name] for block in each[self._warmup :]]) for each in self.blocks]
            )
            for name in self.blocks[0][0]
        }

    def _advance(self, chain: int) -> None:
        self.states[chain], block = self.sampler.advance(self.states[chain], *self.data)
        self.blocks[chain].append(_thinned(jax.device_get(block), self.stride))


def _thinned(block: Block, stride: int) -> Block:
    kept = {name: draws[stride - 1 :: stride].copy() for name, draws in block.items()}
    return kept | {"divergences": block["divergences"].reshape(-1, stride).sum(axis=1)}

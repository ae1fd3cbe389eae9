"""Chains of NUTS with a dense mass matrix, side by side.

A fit says where they start and gives the first mass matrix. Neither changes the law that they tend to,
and the warm-up goes on for as long as the chains find that law to lie elsewhere or to have another shape.
"""

import contextlib
from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np

from nsmm_jax.posterior.mixture import Mixture
from nsmm_jax.posterior.normal import Normal
from nsmm_jax.runtime.blas import one_blas_thread
from nsmm_jax.runtime.progress import progress_bar
from nsmm_jax.samplers.convergence import CHAINS
from nsmm_jax.samplers.marginal.nuts import Place, nuts_step
from nsmm_jax.samplers.marginal.target import Target

SCATTER = 2.0  # of the starting points, in the fit's sd
WARMUP = 16, 24, 48, 96, 192  # draws before each new mass matrix; two rounds at least
SETTLED = 1.5  # a round that changes no axis's sd by this factor, or the centre by this many sd, is the last
ACCEPTANCE = 0.8
SLOW, STUCK = 2.0, 4.0  # times as many draws as the diagnostics call for
CANDIDATES, AT_ONCE = 8, 16  # for a leap, and the leaps whose candidates are weighed in one call


@dataclass
class Chain:
    rng: np.random.Generator
    size: float  # of a leapfrog step
    places: list[Place]
    excess: float  # of the last place
    diverged: list[bool]


class MarginalChains:
    method, steps, first_draws, most_growth = "lattice", 1, 224, 1.3

    @one_blas_thread()
    def __init__(self, target: Target, seed: list[int]) -> None:
        near = target.near
        self.target, self.normal, self.names = target, near, target.space.names
        self.mixture: Mixture | None = None
        self.discarded = 0
        rngs, size = np.random.default_rng(seed).spawn(CHAINS), len(near.mean)
        starts = near.mean + SCATTER * np.array([rng.standard_normal(size) for rng in rngs]) @ near.root
        self.chains = [
            Chain(rng, size**-0.25, [place], 0.0, [])
            for rng, place in zip(rngs, target.guide(starts), strict=True)
        ]
        for count in WARMUP:
            self._run(count, tune=True)
            before, self.normal = self.normal, _adapted(self.normal, [chain.places for chain in self.chains])
            step = np.exp(np.mean([np.log(chain.size) for chain in self.chains]))
            for chain in self.chains:
                chain.size, chain.places = step, chain.places[-1:]
            if count > WARMUP[0] and _change(before, self.normal) < SETTLED:
                break
        for chain in self.chains:
            chain.excess, chain.diverged = target.excess(chain.places[0]), []

    @one_blas_thread()
    def extend(self, draws: int, least_kept: int) -> dict[str, np.ndarray]:
        """[chain, draw] for each parameter, once every chain has made `draws`. None is thinned out."""
        self._run(draws - self.discarded - len(self.chains[0].diverged), tune=False)
        diverged = np.array([chain.diverged for chain in self.chains], int)
        values = np.moveaxis(self.target.values(self._points()), -1, 0)
        return dict(zip(self.names, values, strict=True)) | {"divergences": diverged}

    @one_blas_thread()
    def respond(self, shortfall: float) -> int:
        """Slow chains take to leaping between modes, and stuck ones count their draws so far as warm-up.

        It returns how many draws that discards.
        """
        if shortfall > SLOW:
            self.mixture = _mixture(self._points(), self.target.draws)
        count = len(self.chains[0].diverged) * (shortfall > STUCK)
        for chain in self.chains:
            chain.places, chain.diverged = chain.places[count:], chain.diverged[count:]
        self.discarded += count
        return count

    def _points(self) -> np.ndarray:
        return np.array([[place.point for place in chain.places[1:]] for chain in self.chains])

    def _run(self, count: int, tune: bool) -> None:
        """Each chain goes at its own pace, and one call of the filter answers them all."""
        walks = [self._walk(chain, count, tune) for chain in self.chains]
        asked, before = {walk: next(walk) for walk in walks}, len(self.chains[0].places)
        with progress_bar("Warming up" if tune else "Sampling", count) as bar, np.errstate(all="ignore"):
            while asked:
                answers = zip(asked, self.target.guide(np.array([*asked.values()])), strict=True)
                asked = {}
                for walk, place in answers:
                    with contextlib.suppress(StopIteration):
                        asked[walk] = walk.send(place)
                bar.update(len(self.chains[0].places) - before - bar.n)

    def _walk(self, chain: Chain, count: int, tune: bool) -> Generator[np.ndarray, Place, None]:
        root, offers = self.normal.root, self._offers(chain)
        for done in range(count):
            place, acceptance, diverged = yield from nuts_step(chain.places[-1], root, chain.size, chain.rng)
            if tune:
                chain.size *= np.exp((acceptance - ACCEPTANCE) / np.sqrt(1 + done))
            elif (excess := self.target.excess(place)) > chain.excess - chain.rng.standard_exponential():
                chain.excess = excess
            else:
                place = chain.places[-1]
            if self.mixture:
                place = yield from self._leap(chain, place, self.mixture, *next(offers))
            chain.places.append(place)
            chain.diverged.append(diverged)

    def _offers(self, chain: Chain) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Candidates for each leap, with their log densities. They do not depend on where the chain is."""
        while self.mixture:
            points = chain.rng.permutation(self.mixture.sample(chain.rng, AT_ONCE * CANDIDATES))
            yield from zip(
                np.split(points, AT_ONCE), np.split(self.target.log_density(points), AT_ONCE), strict=True
            )

    def _leap(
        self, chain: Chain, place: Place, mixture: Mixture, points: np.ndarray, densities: np.ndarray
    ) -> Generator[np.ndarray, Place, Place]:
        """Choose by importance among this place and the candidates, which keeps the posterior (i-SIR)."""
        points, densities = (
            np.vstack([place.point, points]),
            np.append(place.log_density + chain.excess, densities),
        )
        chosen = np.nanargmax(densities - mixture.log_density(points) + chain.rng.gumbel(size=len(points)))
        if chosen:
            place = yield points[chosen]
            chain.excess = (densities[chosen] - place.log_density) * bool(self.target.cell)
        return place


def _mixture(chains: np.ndarray, others: np.ndarray) -> Mixture:
    """Of [chain, draw, axis] and the fit's draws. Each half of a chain starts a part."""
    groups = [half for chain in chains for half in np.array_split(chain, 2)]
    points, size = np.vstack([*groups, others]), others.shape[1]
    # The fit's draws that are least like any chain's may lie in a mode that the chains have yet to find.
    usual = np.mean([np.cov(group.T) for group in groups], axis=0) + 1e-6 * np.eye(size)
    mixture = Mixture.of([Normal(group.mean(axis=0), usual) for group in groups])
    remote = others[np.argsort(mixture.log_density(others))[: len(others) // 20 : len(others) // 80]]
    mixture = Mixture.of([Normal(mean, usual) for mean in (*mixture.means, *remote)])
    for _ in range(3):
        mixture = mixture.refitted(points, np.ones(len(points)))
    return mixture


def _adapted(before: Normal, chains: list[list[Place]]) -> Normal:
    """The geometric mean of the draws' covariance and the inverse of their gradients'.

    For a normal posterior that is exact from few draws (Seyboldt's estimator, as in nutpie). The old
    matrix counts for as many draws as it has axes.
    """
    root, places = before.root, [place for chain in chains for place in chain[len(chain) // 4 :]]
    points, size = np.array([place.point for place in places]), len(root)
    whitened = np.linalg.solve(root.T, points.T), root @ np.array([place.gradient for place in places]).T
    spread, steepness = (len(places) * np.cov(each) + size * np.eye(size) for each in whitened)
    half, inverse = _power(steepness, 0.5), _power(steepness, -0.5)
    return Normal(points.mean(axis=0), root.T @ inverse @ _power(half @ spread @ half, 0.5) @ inverse @ root)


def _change(before: Normal, after: Normal) -> float:
    whiten = np.linalg.inv(before.root)
    ratios = np.sqrt(np.linalg.eigvalsh(whiten.T @ after.covariance @ whiten))
    return max(*ratios, *1 / ratios, *np.abs((after.mean - before.mean) @ whiten))


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, 1e-12 * values[-1]) ** exponent @ vectors.T

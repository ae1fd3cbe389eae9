"""The filter's multiply-adds a second, against a large matrix product on the same cores."""

import numpy as np
from common import seconds

import nsmm_jax as nj
from nsmm_jax.lattice.convolution import GROUP
from nsmm_jax.lattice.pieces import NODES
from nsmm_jax.lattice.window import CHUNK, cells_wanted
from nsmm_jax.posterior.problem import Problem
from nsmm_jax.runtime.precision import float64

SIDE = 3000


@float64
def rates(fit: nj.Fit, cells_per_tick: int) -> tuple[float, float]:
    """Seconds a trade, and the convolution's multiply-adds a trade, at most."""
    problem, cell = Problem(fit.space, fit.covariates, fit.posterior.normal), 1 / cells_per_tick
    request = [(np.tile(fit.posterior.normal.point, (NODES, 1)), cell)]
    took = seconds(lambda: problem.evaluate(request), 4)
    plan = problem.passes.course.widened
    cells = np.ceil(cells_wanted(plan, cell) / CHUNK) * CHUNK
    taps = np.ceil((plan.reach / cell + 2) / (GROUP / 2)) * GROUP
    return took / problem.size, float(np.mean(cells * np.minimum(taps, cells + CHUNK))) * (NODES + 1)


if __name__ == "__main__":
    fit = nj.fit(nj.simulate(seed=22, days=22, trades_per_day=6000, price=110.0), "nsmm")
    found = {cells: rates(fit, cells) for cells in (2, 4, 8, 16)}
    matrix = np.random.default_rng(0).random((SIDE, SIDE))
    peak = SIDE**3 / seconds(lambda: matrix @ matrix)
    print(f"Matrix product: {peak / 1e9:.0f} G multiply-adds a second")
    for cells, (took, work) in found.items():
        print(
            f"{cells} cells a tick: {took * 1e6:.2f} µs a trade, at most {work / took / 1e9:.0f} G a second"
        )

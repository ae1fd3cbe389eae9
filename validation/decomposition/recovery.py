"""How well each method recovers the known parts of simulated quotes, across signal-to-noise ratios.

Scores are correlations with the truth over all ticks. Pass a number to use other seeds.
"""

import itertools
import sys

import numpy as np
import pandas as pd

from nsmm_jax.decomposition import decompose, simulate_quotes
from validation.decomposition import peer

TICKS = 147 * 1024
STEP_SD = 1e-5
NOISE_RATIOS = [0.25, 0.6, 1.2, 2.5, 6]
# A jump's sd in steps, its chance at each tick, and its decay, which the decomposition is not told.
JUMPS = [(7, 0.004, 0.92), (12, 0.002, 0.8), (25, 0.005, 0.97), (60, 0.001, 0.88)]
DRAWS = 50
PARTS = ["inventory", "surprise"]


def estimates(quotes):
    default, causal = decompose(quotes), decompose(quotes, causal=True)
    _, surprise, inventory = np.hstack(peer.references(default.components["log_price"].to_numpy()))
    return {
        "pywavelets": {"surprise": surprise, "inventory": inventory},
        "references": default.references,
        "paper": decompose(quotes, method="paper").components,
        "default": default.components,
        "causal_references": causal.references,
        "causal": causal.components,
    }


def scores(noise, jumps, seed):
    size, rate, decay = jumps
    quotes = simulate_quotes(
        TICKS, seed=seed, noise_sd=noise * STEP_SD, jump_sd=size * STEP_SD, jump_rate=rate, decay=decay
    )
    for (method, found), part in itertools.product(estimates(quotes).items(), PARTS):
        yield {
            "part": part,
            "jump": size,
            "noise": noise,
            "method": method,
            "correlation": np.corrcoef(found[part], quotes[part])[0, 1],
            "error": np.sqrt(np.mean((found[part] - quotes[part]) ** 2)) / STEP_SD,
        }


def drawn_cases(seed):
    """Noise, and a jump's sd, rate and decay, drawn log-uniformly."""
    low, high = np.log([0.2, 5, 5e-4, 0.02]), np.log([10, 80, 1e-2, 0.35])
    for noise, size, rate, fading in np.exp(np.random.default_rng(seed).uniform(low, high, (DRAWS, 4))):
        yield noise, (size, rate, 1 - fading)


def compare(name, cases, first_seed):
    rows = pd.DataFrame([row for seed, case in enumerate(cases, first_seed) for row in scores(*case, seed)])
    table = rows.pivot_table(index=["part", "jump", "noise"], columns="method", sort=False).sort_index()
    correlation, error = table["correlation"], table["error"]
    print(f"\n{name}: of {len(table)} scores, the default matches or beats")
    for rival in ("references", "pywavelets"):
        gain = correlation["default"] - correlation[rival]
        print(f"  {rival} in {(gain >= 0).sum()} by correlation (least gain {gain.min():+.4f})", end=" ")
        print(f"and in {(error['default'] <= error[rival]).sum()} by root mean square error")
    return correlation


def main(seed=7000):
    grid = compare("Grid", itertools.product(NOISE_RATIOS, JUMPS), int(seed))
    print(grid.round(3).to_string(), grid.groupby(["part", "noise"]).mean().round(2).to_string(), sep="\n\n")
    compare("Random settings", drawn_cases(int(seed)), int(seed) + len(grid))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""How often the null band of the autocorrelations cries wolf, and how often it sees a real trend."""

import pandas as pd

from nsmm_jax.decomposition import decompose, simulate_quotes

TICKS, RUNS, REPLICATES = 16 * 1024, 40, 15
CASES = {
    "walk, faint noise": {"noise_sd": 0.4e-5, "jump_rate": 0},
    "walk, loud noise": {"noise_sd": 3e-5, "jump_rate": 0},
    "walk, noise, lasting jumps": {"decay": 0.9999},
    "trend (H = 0.6), noise": {"hurst": 0.6, "jump_rate": 0},
}


def outcome(case, seed):
    found = decompose(simulate_quotes(TICKS, seed=seed, **case)).autocorrelations(replicates=REPLICATES)
    rows, total = found.table.loc["regular"], found.totals.loc["regular"]
    return {
        "lag_1": rows.loc[1, "mean"],
        "lags_outside": 1 - rows["mean"].between(rows["low"], rows["high"]).mean(),
        "sum_above": total["sum"] > total["high"],
        "sum_below": total["sum"] < total["low"],
    }


if __name__ == "__main__":
    means = {
        name: pd.DataFrame([outcome(case, 3000 + run) for run in range(RUNS)]).mean()
        for name, case in CASES.items()
    }
    print(f"The regular component, means of {RUNS} runs\n", pd.DataFrame(means).T.round(3).to_string())

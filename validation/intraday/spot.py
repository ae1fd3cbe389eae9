"""σ minute by minute against its truth, over pre-averaging tuned on that truth, and its bands' coverage."""

import numpy as np
import pandas as pd

import nsmm_jax as nj
from validation.intraday.market import DESIGNS, best_pre_averaging, log_error, simulate

TAPES = 8


def coverage(table, truth, prefix=""):
    truth = np.sqrt(np.mean(truth.reshape(len(table), -1) ** 2, axis=1))
    return np.mean((table[f"{prefix}5%"] <= truth) & (truth <= table[f"{prefix}95%"]))


def score(trades, truth):
    fit, peer = nj.fit(trades), best_pre_averaging(trades, truth)
    smoothed, causal = fit.volatility(), fit.volatility(causal=True)
    return {
        "error": log_error(smoothed["sigma"], truth),
        "over_peer": log_error(smoothed["sigma"], truth) / peer,
        "covers": coverage(smoothed, truth),
        "causal_over_peer": log_error(causal["sigma"], truth) / peer,
        "causal_covers": coverage(causal, truth),
        "half_hours_cover": coverage(fit.volatility("30min"), truth),
        "days_cover": coverage(fit.days(), truth, "sigma_"),
        "level": np.sqrt(np.mean(smoothed["sigma"] ** 2) / np.mean(truth**2)),
    }


rows = {
    name: pd.DataFrame([score(*simulate([number, tape], **design)) for tape in range(TAPES)]).mean()
    for number, (name, design) in enumerate(DESIGNS.items())
}
table = pd.DataFrame(rows)
print(table.assign(all=table.mean(axis=1)).T.round(2).to_string())

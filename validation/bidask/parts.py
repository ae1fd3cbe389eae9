"""What each part of the bid-ask model earns on held-out trades, and what it does for the spread."""

import pandas as pd

from nsmm_jax.data import Tape, prepare
from nsmm_jax.data.stretches import even_stretches, tape_rows
from nsmm_jax.experiments.held_out import log_scores, split
from nsmm_jax.fitting.fit import Settings, fit_tape
from nsmm_jax.measures.quoted import quoted_costs
from validation.bidask.accuracy import TAPES, quoted_tape

WITHOUT = {
    "nothing": {},
    "bursts": {"continuation": 0.0},
    "walking the book": {"walk": 0.0},
    "walks growing with the gap": {"walk_growth": 0.0},
    "bounce": {"bounce": 1.0},
    "a persistent side": {"persistence": 0.0},
    "trade time": {"clock_power": 1.0},
    "the opening": {"opening": 0.0},
    "round prices": {"round_share": 0.0},
    "bad prints": {"bad_prints": 0.0},
}


def thinned(tape: Tape) -> Tape:
    """The first thousand trades, which hold an opening, and four thousand from the rest."""
    rows = 1000 + even_stretches(len(tape) - 1000, 4, 1000).ravel()
    return tape_rows(tape, pd.RangeIndex(1000).append(pd.Index(rows)).to_numpy())


if __name__ == "__main__":
    scores, errors = pd.DataFrame(dtype=float), pd.DataFrame(dtype=float)
    for name in TAPES:
        earlier, later = map(thinned, split(prepare(quoted_tape(name))))
        for part, fixed in WITHOUT.items():
            fit = fit_tape(earlier, "bidask", Settings(fixed=fixed, tolerance=1.0))
            scores.loc[part, name] = 1000 * log_scores(fit, later).mean()
            errors.loc[part, name] = (
                fit.summary()["mean"]["spread"] / quoted_costs(earlier).effective.mean() - 1
            )
    table = (scores.iloc[0] - scores).round(1)
    table["mean"], table["spread_error"] = table.mean(axis=1).round(1), errors.abs().mean(axis=1).round(3)
    print("Held-out log score lost in 1,000 trades, and the mean absolute spread error, without:")
    print(table.to_string())

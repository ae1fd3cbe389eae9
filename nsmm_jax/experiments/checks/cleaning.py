"""How far the estimates depend on the cleaning rules."""

from typing import Any

import pandas as pd

from nsmm_jax.data import Rules, clean_trades
from nsmm_jax.fitting.fit import fit
from nsmm_jax.models.base import BaseModel
from nsmm_jax.runtime.progress import progress

STRICTER = 3  # times the rule on outliers


def cleaning_sensitivity(
    trades: pd.DataFrame,
    model: str | BaseModel = "auto",
    *,
    rules: dict[str, Any] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """A row for the `rules` as given, for each one turned off, for none, and for a stricter outlier rule.

    `trades` must be as filed: read them with `clean=False`. `options` are those of `fit`. The first row
    settles the model and the tick. Shifts are from that row, in its posterior standard deviations.
    """
    market, rules = options.get("market"), rules or {}
    kept = clean_trades(trades, market=market, **rules)
    first = fit(kept, model, **options)
    options |= {"tick": first.tick, "market": first.tape.market}
    variants: dict[str, dict[str, Any]] = {f"no_{name}_rule": {name: False} for name in vars(Rules())}
    variants["no_rules"] = dict.fromkeys(vars(Rules()), False)
    variants["strict_outliers"] = {"outliers": (Rules(**rules).outliers or Rules.outliers) / STRICTER}

    summaries, sizes = {"as_given": first.summary()}, {"as_given": len(kept)}
    fitted = [(kept, summaries["as_given"])]
    for label, change in progress(variants.items(), "Refitting"):
        other = clean_trades(trades, market=market, **rules | change)
        same = [
            summary for frame, summary in fitted if frame[["time", "price"]].equals(other[["time", "price"]])
        ]
        if not same:
            fitted.append(
                (other, fit(other, first.model.name if model == "auto" else model, **options).summary())
            )
        summaries[label], sizes[label] = same[0] if same else fitted[-1][1], len(other)

    table = pd.DataFrame({"trades": sizes}).rename_axis("cleaning")
    for name in ("sigma", "spread"):
        mean, sd = summaries["as_given"].loc[name, ["mean", "sd"]]
        table[name] = [summary.loc[name, "mean"] for summary in summaries.values()]
        table[f"{name}_shift"] = (table[name] - mean) / sd if sd > 0 else 0.0
    table.attrs["model"] = first.model.name
    return table

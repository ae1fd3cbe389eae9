"""What the components are for: flagging news and outliers, devolatilising, and a check on the NSMM."""

from numbers import Real

import numpy as np
import pandas as pd

from nsmm_jax.decomposition.news import EVEN_ODDS, Events
from nsmm_jax.decomposition.series import Ticks
from nsmm_jax.runtime.errors import InputError

KINDS = np.array(["news", "outlier"])
BASIS_POINTS = 1e4
HORIZONS = (1, 10, 100)


def event_table(events: Events, ticks: Ticks, threshold: float) -> pd.DataFrame:
    if not (isinstance(threshold, Real) and threshold >= EVEN_ODDS.max()):
        raise InputError(
            f"threshold must be at least {EVEN_ODDS.max():g} standard deviations, not {threshold!r}."
        )
    size, score = np.asarray(events.size), np.asarray(events.score)
    position = np.flatnonzero(score.max(axis=0) >= threshold)
    kind = score[:, position].argmax(axis=0)
    table = pd.DataFrame(
        {"kind": KINDS[kind], "size_bp": BASIS_POINTS * size[kind, position], "score": score[kind, position]},
        index=pd.Index(position, name="tick"),
    )
    if ticks.time is not None:
        table.insert(0, "time", ticks.time.array[position])
    return table


def devolatilise(regular: np.ndarray, ticks: Ticks, halflife: float) -> pd.DataFrame:
    if not (isinstance(halflife, Real) and 1 <= halflife < np.inf):
        raise InputError(f"halflife must be a number of ticks, at least 1, not {halflife!r}.")
    changes = np.diff(regular, prepend=regular[0])
    # The tick's own change counts towards its volatility, which bounds the ratio after a flat stretch.
    volatility = np.sqrt(pd.Series(changes**2).ewm(halflife=halflife).mean().to_numpy())
    standard = np.divide(changes, volatility, out=np.zeros_like(changes), where=volatility > 0)
    return ticks.frame(volatility=volatility, change=standard, level=np.cumsum(standard))


def value_table(components: pd.DataFrame, values: pd.DataFrame, estimate: str) -> pd.DataFrame:
    """Distances from the NSMM's `estimate` of the value, "smoothed" or "filtered"."""
    if not isinstance(values, pd.DataFrame) or not {"price", estimate, f"{estimate}_sd"} <= set(
        values.columns
    ):
        raise InputError("Give the table of a fit's values: `nj.fit(trades).values()`.")
    price = components["log_price"].to_numpy()
    if len(values) != len(price) or not np.allclose(np.log(values["price"]), price, rtol=0, atol=1e-9):
        raise InputError("The values are not of the same trades in the same order: use `decompose(values)`.")
    value = np.log(values[estimate].to_numpy())
    sd = (values[f"{estimate}_sd"] / values[estimate]).to_numpy()

    def distances(series: np.ndarray) -> dict[str, float]:
        row = {
            "rms_bp": BASIS_POINTS * np.sqrt(np.mean((series - value) ** 2)),
            "within_2_sd": np.mean(np.abs(series - value) <= 2 * sd),
        }
        for horizon in (horizon for horizon in HORIZONS if 10 * horizon <= len(value)):
            ours, theirs = (path[horizon:] - path[:-horizon] for path in (series, value))
            scale = np.sqrt(ours @ ours * (theirs @ theirs))
            row[f"correlation_{horizon}"] = ours @ theirs / scale if scale else 0.0
        return row

    regular = components["regular"].to_numpy()
    series = {
        "price": price,
        "regular": regular,
        "regular + surprise": regular + components["surprise"].to_numpy(),
    }
    return pd.DataFrame.from_dict({name: distances(path) for name, path in series.items()}, orient="index")

"""Numbers as text, with only the digits that their errors leave known."""

import math
import re

import numpy as np
import pandas as pd

Z_95 = 1.6448536269514722  # sds from a normal law's centre to either end of its central 90%
LEAST_ERROR = 3  # in units of the last digit shown
MOST_DIGITS = 6
OF_AN_ESTIMATE = re.compile(r"(?:(.*?)_)??(robust_sd|sd|se|mcse|5%|50%|95%)")
BESIDE_THE_ESTIMATE = ("truth", "spread_plugin")  # columns in the units of a table's one estimate
# Columns that are a multiple of an estimate, less a constant.
RESCALED = {"spread_bp": ("spread", 0), "spread_error": ("spread", 1)}


def format_number(number: float) -> str:
    """Five significant digits, and large figures to one decimal place."""
    return f"{number:,.1f}".removesuffix(".0") if abs(number) >= 1e4 else f"{number:.5g}"


def known_places(error: float) -> int:
    """The decimal places worth showing of a number with this standard error."""
    return max(math.ceil(math.log10(LEAST_ERROR / error)), 0)


def as_known(table: pd.DataFrame) -> pd.DataFrame:
    """`table`, with each estimate that has an error as text, rounded alike with its error and interval.

    The error of `x` is in `x_sd`, `x_se`, `x_mcse` or `x_5%` and `x_95%`, or in `sd`, `se` or `5%` and `95%`
    if these follow it.
    """
    texts = _texts(table)
    return pd.DataFrame(dict(table.items()) | texts, table.index, table.columns) if texts else table


def with_intervals(table: pd.DataFrame) -> pd.DataFrame:
    """As `as_known`, but narrower: each interval is in its estimate's cell, as 0.099 (0.088 to 0.111)."""
    if not (texts := _texts(table)):
        return table
    shown = dict(table.items()) | texts
    for name, parts in estimates(table).items():
        if {"5%", "95%"} <= {*parts}:
            ends = zip(shown[name], shown.pop(parts["5%"]), shown.pop(parts["95%"]), strict=True)
            shown[name] = [f"{x} ({low} to {high})" if _differ(low, high) else x for x, low, high in ends]
    return pd.DataFrame(shown, table.index)


def _texts(table: pd.DataFrame) -> dict[str, list[str | float]]:
    """The columns that errors decide the digits of."""
    texts = {}
    for columns in estimates(table).values():
        parts = {part: table[name].to_numpy(float, na_value=np.nan) for part, name in columns.items()}
        error = next((parts[part] for part in ("sd", "se", "mcse") if part in parts), None)
        if error is None and {"5%", "95%"} <= {*parts}:
            error = (parts["95%"] - parts["5%"]) / (2 * Z_95)
        if error is not None:
            for part, name in columns.items():
                texts[name] = list(map(_rounded, parts[part], parts[""], error))
            for name, (of, offset) in RESCALED.items():
                if of == columns[""] and name in table:
                    number = table[name].to_numpy(float, na_value=np.nan)
                    scale = np.abs((number + offset) / np.where(parts[""] == 0, np.nan, parts[""]))
                    texts[name] = list(map(_rounded, number, number + offset, scale * error))
    return texts


def _differ(low: str | float, high: str | float) -> bool:
    return isinstance(low, str) and isinstance(high, str) and low != high


def estimates(table: pd.DataFrame) -> dict[str, dict[str, str]]:
    """For each column of estimates, those that go with it by their part: "" is itself, "sd" its sd."""
    names = [name for name, dtype in table.dtypes.items() if isinstance(name, str) and dtype.kind == "f"]
    found: dict[str, dict[str, str]] = {}
    latest = ""
    for name in names if table.columns.is_unique else ():
        if not (match := OF_AN_ESTIMATE.fullmatch(name)):
            latest = name
        elif (owner := match[1] or latest) in names:
            beside = {} if match[1] else {other: other for other in BESIDE_THE_ESTIMATE if other in names}
            found.setdefault(owner, {"": owner} | beside)[match[2]] = name
    # A mean with an sd and no more describes a sample: that sd is not its error.
    return {name: parts for name, parts in found.items() if parts != {"": "mean", "sd": "sd"}}


def _rounded(number: float, estimate: float, error: float) -> str | float:
    if math.isnan(number):
        return number
    if not max(abs(estimate) * 10.0**-MOST_DIGITS, 1e-12) < error < np.inf:  # fixed, or of unknown error
        return format_number(number)
    return f"{number:z,.{known_places(error)}f}"

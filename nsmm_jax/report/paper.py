"""The tables of Spalding, Tsui and Zeng (2006), for any symbols and periods."""

import numpy as np
import pandas as pd

from nsmm_jax.experiments.panel.frame import family, standard_errors
from nsmm_jax.report.formats import Bold, Table
from nsmm_jax.report.labels import ANNUAL, label

BOLD_ABOVE = 0.09 * 16  # times the uniform share: the paper's 9% on sixteenths
CENTS = 100
COUNTS = {
    "days": ("No. of days", "{:,.0f}"),
    "trades": ("No. of trades", "{:,.0f}"),
    "tick": ("Tick", "{:g}"),
}
ERRORS = {"robust": "allow for serial dependence", "plain": "take the model as true"}
PARTS = {"spread_permanent": "Permanent part", "spread_transitory": "Transitory part"}
SIGMAS = {"sigma_continuous": "σ, continuous", "sigma_jump": "σ, jumps"}
SPREAD_KINDS = {
    "spread": "They are posterior expectations.",
    "spread_plugin": "They are measured from the value's filtered mean, which understates them.",
}


def fractions_table(name: str, symbol: str, rows: pd.DataFrame) -> Table:
    """Tables 1–3: how often each fractional part of the price occurs in each period."""
    labels = family(rows, "fraction")
    frame = rows[list(labels)].rename(columns=labels).dropna(axis=1, how="all")
    lines = [
        [(Bold if share * count > BOLD_ABOVE else str)(_shown(share, 4)) for share in shares]
        for shares, count in zip(frame.to_numpy(), frame.count(axis=1), strict=True)
    ]
    cells = pd.DataFrame(lines, frame.index.rename("Period"), frame.columns, object)
    note = f"Frequencies over {BOLD_ABOVE:g} times the uniform share (9% on sixteenths) are in bold."
    note += " A dash is a fraction that the period's tick lacks." if frame.isna().any(axis=None) else ""
    return Table(name, f"Relative frequencies of fractional parts of price for {symbol}", frame, cells, note)


def estimates_table(name: str, symbol: str, rows: pd.DataFrame, errors: str, spread: str) -> Table:
    """Tables 4–6: the estimates with their errors, and the effective spreads by trade size."""
    rows = rows.dropna(axis=1, how="all")
    numbers = {column: rows[column] for column in COUNTS}
    lines = [(title, list(map(form.format, rows[column]))) for column, (title, form) in COUNTS.items()]
    if rows["model"].nunique() > 1:
        lines.append(("Model", list(rows["model"])))

    def add(column: str, title: str, scale: float, decimals: int, sign: str = "") -> None:
        numbers[column] = rows[column]
        lines.append((title, [_shown(scale * x, decimals, sign) for x in rows[column]]))
        if f"{column}_sd" in rows:
            numbers[f"{column}_se"] = error = standard_errors(rows, column, errors)
            lines.append(("", [f"({_shown(scale * x, decimals, sign)})" if x >= 0 else "" for x in error]))

    for column in rows:
        if f"{column}_sd" in rows and not column.startswith(("spread", "displacement")):
            add(column, label(column), *_scale(column, rows[column].min()))
    for column, title in SIGMAS.items():
        if column in rows:
            add(column, title, *_scale("sigma", 0.0))
    lines.append((Bold("Average effective spread"), [""] * len(rows)))
    totals = {f"{spread}_weighted": "All, by shares", spread: "All, by trades"} | PARTS
    for column, title in (family(rows, spread) | totals).items():
        if column in rows:
            add(column, title, *_scale(spread, rows[spread].min()))

    titles = pd.Index([title for title, _ in lines], object, name="Period")
    cells = pd.DataFrame([line for _, line in lines], titles, list(rows.index), object)
    frame = pd.DataFrame(numbers).astype(float).T.rename_axis(index="estimate", columns=None)
    note = (
        f"Model: {', '.join(rows['model'].unique())}. Rates are annual. Standard errors, in "
        f"parentheses, {ERRORS[errors]}. Spreads are in cents (hundredths of the currency), and by size are "
        f"weighted by shares. {SPREAD_KINDS[spread]}"
    )
    note += (
        " A dash is a size with no trades, or not in that period's model."
        * frame.isna().any(axis=None).item()
    )
    title = f"Parameter estimates for {symbol} in {len(rows)} period{'s' * (len(rows) > 1)}"
    return Table(name, title, frame, cells, note, widest=4 if max(map(len, rows.index)) > 10 else 6)


def differences_table(frame: pd.DataFrame, errors: str, spread: str) -> Table:
    """The changes between periods, with the spreads of the one kind that the other tables show."""
    measures = frame.index.get_level_values("measure").astype(str)
    frame = frame[~measures.str.startswith("spread") | measures.isin([spread, f"{spread}_weighted"])]
    columns = ["Before", "After", "Change", "Error", "Relative", "z"]
    lines: list[list[str]] = []
    last = None
    for row in frame.itertuples():
        symbol, before, after, name = row.Index
        if last != (last := (symbol, before, after)):
            lines.append([Bold(f"{symbol}: {before} → {after}"), *[""] * len(columns)])
        scale, decimals, sign = _scale(name, row.before)
        *levels, change, error = (
            _shown(scale * x, decimals, sign) for x in (row.before, row.after, row.change, row.se)
        )
        change = Bold(change) if row.p < 0.05 else change
        lines.append(
            [label(name), *levels, change, f"({error})", _shown(100 * row.relative, 1, "%"), _shown(row.z, 1)]
        )
    cells = pd.DataFrame(
        [line[1:] for line in lines], pd.Index([line[0] for line in lines], object), columns, object
    )
    note = (
        f"Spreads are in cents. Errors {ERRORS[errors]}, and take the periods as independent. Changes that "
        "are significant at 5% are in bold. ψ and ρ are left out where the tick or the model changed."
    )
    return Table("differences", "Changes between periods", frame, cells, note)


def _scale(name: str, smallest: float) -> tuple[float, int, str]:
    """An estimate's printed factor, decimals and sign. A small spread keeps three significant digits."""
    if name.startswith("spread"):
        return CENTS, max(2, -int(np.floor(np.log10(smallest)))) if smallest > 0 else 2, ""
    return (100, 2, "%") if name in ANNUAL else (1, 4, "")


def _shown(number: float, decimals: int, sign: str = "") -> str:
    return "–" if pd.isna(number) else f"{number:z,.{decimals}f}{sign}".replace("-", "−")

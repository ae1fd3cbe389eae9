"""One self-contained web page for a result: its notes, tables and figures, with no script and no link."""

import base64
import contextlib
from collections.abc import Callable
from importlib import metadata, resources
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from nsmm_jax.data import describe_cleaning
from nsmm_jax.experiments.checks.predictive import check_model
from nsmm_jax.fitting.result import Fit
from nsmm_jax.intraday.printed import intraday_tables
from nsmm_jax.report import plots
from nsmm_jax.report.comparison import Comparison
from nsmm_jax.report.panel_tables import PanelTables
from nsmm_jax.report.style import png
from nsmm_jax.runtime.display import Result, html_table
from nsmm_jax.runtime.errors import InputError
from nsmm_jax.storage.files import PathLike, writable, write_whole

DPI = 150

Drawing = tuple[str, Callable[[Any], Figure], str]  # title, function, caption

FIT_FIGURES: list[Drawing] = [
    ("Trades and value", plots.plot_value, "The value given the whole day, with two standard deviations."),
    ("Posterior", plots.plot_marginals, "Each free parameter's density."),
    ("Posterior in pairs", plots.plot_pairs, "The regions that hold 50% and 90% of the posterior."),
    ("Running estimates", plots.plot_running, "A drift out of the band means that a parameter changed."),
    ("Last digits", plots.plot_fractions, "The model's shares do not follow the value's actual path."),
    ("Spread by size", plots.plot_spreads, "Twice the distance from price to value, weighted by shares."),
    ("Who keeps the spread", plots.plot_impact, "What stays in the value is permanent. Intervals are 90%."),
    ("Volatility and jumps", plots.plot_spot_volatility, "Given all the trades. Nights are left out."),
    ("Day by day", plots.plot_days, "Each day's volatility and mean spread."),
    ("Through the day", plots.plot_intraday, "By half hours, over all the days."),
    ("Signature plot", plots.plot_signature, "The filtered value's line is level if all noise was removed."),
    (
        "Model checks",
        lambda fit: plots.plot_checks(check_model(fit)),
        "If the model is right, nearly everything lies within the grey bands.",
    ),
]
COMPARISON_FIGURE: Drawing = ("Side by side", plots.plot_comparison, "Only book_with_quotes sees the quotes.")
PANEL_FIGURE: Drawing = ("From period to period", plots.plot_panel, "Bars span two standard errors each way.")


def write_report(result: Result | pd.DataFrame, path: PathLike) -> None:
    """Write the page for a fit, a comparison, a panel's DataFrame or its tables, or any other result."""
    writable(path)
    if isinstance(result, pd.DataFrame):
        result = Comparison(result) if {"kind", "sigma", "spread"} <= {*result} else PanelTables(result)
    write_whole(path, render(result))


def render(result: Result) -> str:
    if not isinstance(result, Result):
        raise InputError(f"A report is of a fit, a comparison or a panel, not of a {type(result).__name__}.")
    notes, tables, figures, papers = result.notes(), result.tables(), [], []
    if isinstance(result, Fit):
        if "removed" in result.tape.frame.attrs:
            notes.insert(0, describe_cleaning(result.tape.frame))
        tables["spreads_by_size"] = result.spreads().assign(unit="currency")
        with contextlib.suppress(InputError):  # the figures say why
            tables |= intraday_tables(result)
        figures = [_drawn(drawing, result) for drawing in FIT_FIGURES]
    elif isinstance(result, Comparison):
        figures = [_drawn(COMPARISON_FIGURE, result.table)]
    elif isinstance(result, PanelTables):
        figures = [_drawn(PANEL_FIGURE, result.panel)]
        papers = [table._repr_html_() for table in result.every_table()]
    template = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return jinja2.Template(template, autoescape=True).render(
        headline=result.headline(),
        notes=notes,
        tables=[(name, result.caption(name), html_table(table)) for name, table in tables.items()],
        figures=figures,
        papers=papers,
        version=metadata.version("nsmm-jax"),
    )


def _drawn(drawing: Drawing, subject: Any) -> tuple[str, str, str | None]:
    """A figure that this result cannot have is replaced by the reason."""
    title, draw, caption = drawing
    try:
        return title, caption, base64.b64encode(png(draw(subject), DPI)).decode()
    except InputError as error:
        return title, f"Not drawn. {error}", None

"""One self-contained web page for a result: its notes, tables and figures, with no script and no link."""

import base64
import functools
from importlib import metadata, resources

import jinja2
import pandas as pd

from nsmm_jax.fitting.result import Fit
from nsmm_jax.report.charts.svg import svg_of
from nsmm_jax.report.comparison import Comparison
from nsmm_jax.report.figures.comparison import plot_comparison
from nsmm_jax.report.figures.panel import plot_panel
from nsmm_jax.report.fit_page import fit_sections
from nsmm_jax.report.panel_tables import PanelTables
from nsmm_jax.report.sections import Section
from nsmm_jax.runtime.digits import with_intervals
from nsmm_jax.runtime.display import Result, html_table
from nsmm_jax.runtime.errors import InputError
from nsmm_jax.storage.files import PathLike, writable, write_whole


def write_report(result: Result | pd.DataFrame, path: PathLike, name: str | None = None) -> None:
    """Write the page for a fit, a comparison, a panel's DataFrame or its tables, or any other result.

    `name` says in the title what the trades are of. For a fit it is by default their symbol.
    """
    writable(path)
    if isinstance(result, pd.DataFrame):
        result = Comparison(result) if {"kind", "sigma", "spread"} <= {*result} else PanelTables(result)
    write_whole(path, render(result, name))


def render(result: Result, name: str | None = None) -> str:
    if not isinstance(result, Result):
        raise InputError(f"A report is of a fit, a comparison or a panel, not of a {type(result).__name__}.")
    subject = result.headline()
    if isinstance(result, Fit):
        name, subject = name or result.symbol, "Value, volatility and trading costs"
    papers = result.every_table() if isinstance(result, PanelTables) else []
    return _template().render(
        title=": ".join(filter(None, [name, subject])),
        headline=result.headline(),
        sections=[_filled(section) for section in _sections(result)],
        papers=[table._repr_html_() for table in papers],
    )


@functools.cache
def _template() -> jinja2.Template:
    text = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return jinja2.Environment(autoescape=True).from_string(text, {"version": metadata.version("nsmm-jax")})


def _sections(result: Result) -> list[Section]:
    if isinstance(result, Fit):
        return fit_sections(result)
    sections = [Section(result.caption(name), table=table) for name, table in result.tables().items()]
    bars = "Bars span two standard errors each way."
    if isinstance(result, Comparison):
        caption = f"{bars} Of the models, only book_with_quotes sees the quotes."
        sections.insert(0, Section("Side by side", caption, lambda: plot_comparison.chart(result.table)))
    elif isinstance(result, PanelTables):
        sections.insert(0, Section("From period to period", bars, lambda: plot_panel.chart(result.panel)))
    return [*sections, Section("Notes", notes=result.notes())] if result.notes() else sections


def _filled(section: Section) -> dict[str, object]:
    """For the template. A figure or table that this result cannot have is replaced by the reason."""
    parts: dict[str, object] = dict(vars(section), table=None)
    try:
        if (table := section.table) is not None:
            rows = table if isinstance(table, pd.DataFrame) else table()
            parts["table"] = html_table(with_intervals(rows)) if len(rows) else "<p>None.</p>"
        if section.draw:
            parts["image"] = base64.b64encode(svg_of(section.draw()).encode()).decode()
    except InputError as error:
        parts["caption"] = f"Not drawn. {error}"
    return parts

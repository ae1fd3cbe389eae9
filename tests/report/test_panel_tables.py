import io
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nsmm_jax as nj
from nsmm_jax.experiments.panel.frame import panel_frame, spreadsheet_csv
from nsmm_jax.report.formats import latex

ODD = r"=A&B_$x$ <script>\input{y}|%#^~[*"


def row(symbol, period, first, psi, **more):
    labels = {"file": f"{symbol}.csv", "symbol": symbol, "period": period, "first": first, "last": first}
    facts = {"error": None, "days": 22, "trades": 33000, "model": "nsmm", "tick": 0.5}
    errors = {"sd": 0.001, "robust_sd": 0.003 if period == "before" else 0.004}
    estimates = {}
    for name, mean in {"sigma": 0.3192, "rho": 0.2, "psi": psi, "spread": psi, "spread_plugin": 0.1}.items():
        estimates |= {name: mean} | {f"{name}_{kind}": error for kind, error in errors.items()}
    by_size = {"spread[1,000 < size]": 0.31, "spread[500 < size ≤ 1,000]": 0.25}
    return labels | facts | estimates | by_size | {"fraction[1/2]": 0.2, "fraction[0]": 0.8} | more


@pytest.fixture(scope="module")
def panel():
    rows = [
        row("AMGN", "after", "1994-05-27", 0.12),
        row("AMGN", "before", "1994-04-27", 0.2),
        row(ODD, "before", "1994-04-27", 0.05),
        row(ODD, ODD, "2001-05-27", 0.05, tick=0.01),
        {"file": "<b>bad</b>.csv", "symbol": "bad", "error": "<i>cut short"},
    ]
    return panel_frame(rows)


def test_differences_are_in_time_order_with_errors_added_in_squares(panel):
    frame = nj.PanelTables(panel).differences.frame.sort_index()
    psi = frame.loc["AMGN", "before", "after", "psi"]
    assert list(psi[["change", "se", "relative", "z"]]) == pytest.approx([-0.08, 0.005, -0.4, -16])
    assert frame.loc[("AMGN", "before", "after", "rho"), "p"] == 1
    assert set(frame.loc[ODD].index.get_level_values("measure")) == {"sigma", "spread"}
    named = nj.PanelTables(panel, "after", "before", errors="plain", plugin=True).differences.frame
    assert list(named.index.get_level_values("measure")) == ["psi", "rho", "spread_plugin", "sigma"]
    assert list(named.iloc[0][["change", "se"]]) == pytest.approx([0.08, 0.001 * np.sqrt(2)])


def test_the_tables_have_the_papers_form(panel):
    tables = nj.PanelTables(panel)
    assert [table.name for table in tables.every_table()] == [
        *(f"table_{n}" for n in range(1, 5)),
        "differences",
    ]
    assert "| before | **0.8000** | 0.2000 |" in tables.fractions["AMGN"].to_markdown()
    lines = tables.estimates["AMGN"].to_latex()
    assert "$\\sigma$ & 31.92\\% & 31.92\\% \\\\\n & (0.30\\%) & (0.40\\%) \\\\" in lines
    assert lines.index("& 25.00") < lines.index("& 31.00") < lines.index("All, by trades & 20.00 & 12.00")
    numbers = pd.read_csv(io.StringIO(tables.estimates["AMGN"].to_csv()), index_col=0)
    assert numbers.loc[["psi", "psi_se"], "after"].to_list() == [0.12, 0.004]


def test_panels_that_cannot_make_tables_are_refused(panel):
    for arguments, message in [
        ((panel.drop(columns="period"),), "that fit_panel returned"),
        ((pd.concat([panel, panel]),), "two rows"),
        ((panel, "before"), "both periods"),
        ((panel, "before", "later"), "No symbol"),
        ((panel, None, None, "exact"), "errors must be"),
    ]:
        with pytest.raises(nj.InputError, match=message):
            nj.PanelTables(*arguments)


def test_a_panel_of_failures_or_of_one_period_still_reports(panel, tmp_path):
    for rows, count in [(panel[-1:], 0), (panel[:1], 2)]:
        tables = nj.PanelTables(rows)
        nj.write_report(tables, tmp_path / "panel.html")
        assert (len(tables.every_table()), tables.headline() in repr(tables)) == (count, True)


def test_periods_stand_at_their_dates_unless_they_share_them():
    def places(*dates):
        panel = panel_frame([row("IBM", f"period {at}", date, 0.1) for at, date in enumerate(dates)])
        assert nj.PanelTables(panel).headline().startswith("Panel of 1 symbol and")
        (axes,) = nj.plots.plot_panel(panel, ["spread"]).axes
        assert "cents" in axes.get_ylabel()
        return list(np.diff(axes.lines[0].get_xdata()))

    assert places("1990-01-01", "1990-01-11", "1991-01-11") == [10, 365]
    assert places("1990-01-01", "1990-01-01", "1991-01-11") == [1, 1]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text, self.links = set(), "", []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [link for name, link in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.text += text


def test_symbols_and_file_names_stay_text_on_the_page(panel, tmp_path):
    nj.write_report(panel, tmp_path / "panel.html")
    report = Page((tmp_path / "panel.html").read_text())
    assert [link.split(",")[0] for link in report.links] == ["data:image/svg+xml;base64"]
    for page in (report, Page(nj.PanelTables(panel)._repr_html_())):
        assert not page.tags & {"script", "b", "i"}
        assert all(
            text in page.text for text in (f"for {ODD} in 2 periods", "<b>bad</b>.csv", "<i>cut short")
        )


def test_symbols_stay_text_in_markdown(panel):
    header = nj.PanelTables(panel).estimates[ODD].to_markdown().splitlines()[2]
    cells = re.findall(r"((?:\\.|[^|\\])+)\|", header)
    assert [re.sub(r"\\(.)", r"\1", cell).strip() for cell in cells] == ["Period", "before", ODD]


@given(st.text('=+-@\t\r\n ,"a1', min_size=1), st.floats(allow_nan=False, allow_infinity=False))
def test_no_text_in_a_csv_starts_a_formula_and_numbers_are_left_alone(text, number):
    table = pd.DataFrame({text: [text], "number": [number]}, pd.Index([text], name="label"))
    options = {"dtype": str, "keep_default_na": False, "header": None}
    (_, header, _), (*texts, figure) = pd.read_csv(io.StringIO(spreadsheet_csv(table)), **options).to_numpy()
    for cell in (header, *texts):
        assert cell.removeprefix("'") == text
        assert not cell.lstrip(" ").startswith(tuple("=+-@")) and cell[0] not in "\t\r"  # noqa: PT018
    assert float(figure) == number


@given(st.text("\\{}$&#^_~%\n a"))
def test_latex_has_no_live_mark_but_its_own(text):
    own = r"\\[&%$#_{}]|\\text(backslash|asciitilde|asciicircum)\{\}"
    assert set(re.sub(own, "", latex(text))) <= set(" a")


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX and Poppler"
)
def test_the_latex_compiles_and_prints_the_symbol(panel, tmp_path):
    many = panel_frame([row("LONG", f"[{day}]", f"{1900 + day}-01-01", 0.1) for day in range(50)])
    nj.PanelTables(pd.concat([panel, many])).write(tmp_path)
    options = {"cwd": tmp_path, "check": True, "capture_output": True}
    subprocess.run(["pdflatex", "-halt-on-error", "-no-shell-escape", "tables.tex"], **options)
    printed = subprocess.run(["pdftotext", "tables.pdf", "-"], **options).stdout.decode(errors="replace")
    assert r"$x$ <script>\input{y}|%#" in printed
    assert re.findall(r"Table (\d+):", printed) == list("1234567")

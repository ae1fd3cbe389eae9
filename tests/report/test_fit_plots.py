import dataclasses
import importlib
import json
import re
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest

import nsmm_jax as nj
from nsmm_jax import cli, plots
from nsmm_jax.report.figures.value import COLUMNS


@pytest.fixture(scope="module")
def trades():
    return nj.simulate(seed=5, days=3, trades_per_day=1500)


@pytest.fixture(scope="module")
def fit(trades):
    return nj.fit(trades, "nsmm", clustering=(0.1, 0.08, 0.15, 0.3), tolerance=0.5)


def bar_lengths(axes, side):
    return [bar.vertices[1, "xy".index(side)] for bar in axes.collections[0].get_paths()]


def test_the_detail_has_each_trade_and_the_overview_their_whole_range(fit, trades):
    whole, detail = plots.plot_value(fit, trades["time"][1200], 50, "filtered").axes
    assert np.array_equal(detail.lines[0].get_ydata(), trades["price"][1200:1250])
    assert np.array_equal(detail.lines[1].get_ydata(), fit.values()["filtered"][1200:1250])
    ranges = whole.lines[0].get_ydata().reshape(-1, 3)[:, :2]
    assert (ranges.min(), ranges.max()) == (trades["price"].min(), trades["price"].max())
    assert len(ranges) <= COLUMNS + 1
    assert np.isnan(whole.lines[1].get_ydata()).sum() == 2  # the nights


def test_the_posterior_is_drawn_as_it_is(fit):
    (axes,) = plots.plot_marginals(fit, "sigma").axes
    assert np.array_equal(axes.lines[0].get_ydata(), fit.marginal("sigma"))
    shaded = axes.collections[0].get_paths()[0].vertices[:, 0]
    assert [shaded.min(), shaded.max()] == pytest.approx(list(fit.summary().loc["sigma", ["5%", "95%"]]))
    inner = plots.plot_pairs(fit, ["sigma", "rho"]).axes[1].collections[1].get_paths()[0]
    # Binning and the draws' own scatter each move the share by about 0.01.
    assert inner.contains_points(fit.draws()[["sigma", "rho"]]).mean() == pytest.approx(0.5, abs=0.04)


def test_the_bars_are_the_tables(fit):
    axes = plots.plot_fractions(fit).axes[0]
    assert bar_lengths(axes, "y") == list(fit.fractions()["frequency"])
    assert np.array_equal(axes.lines[0].get_ydata(), fit.fractions()["model"])
    assert bar_lengths(plots.plot_spreads(fit, [500]).axes[0], "x") == list(fit.spreads([500])["spread"])


def test_the_signature_and_the_profile_match_the_simulation(fit, trades):
    with_quotes = fit.tape.frame.assign(bid=trades["value"] - 1, ask=trades["value"] + 1)
    quoted = dataclasses.replace(fit, tape=dataclasses.replace(fit.tape, frame=with_quotes))
    prices, midpoints, *_ = (line.get_ydata() for line in plots.plot_signature(quoted).axes[0].lines)
    # The volatility of n returns has a relative error of 1 / √(2n); those of a minute number 1,170.
    assert midpoints[:6] == pytest.approx(0.32, rel=4 / np.sqrt(2 * 1170))
    assert prices[0] > 5 * midpoints[0]
    volatility, spread, rate = (
        axes.lines[-1].get_ydata()[::2] for axes in plots.plot_intraday(fit, 130).axes
    )
    assert (130 * 3 * rate).sum() == pytest.approx(len(trades))
    assert np.average(spread, weights=rate) == pytest.approx(fit.values()["spread"].mean())
    assert volatility == pytest.approx(0.32, rel=0.25)


def test_the_intraday_figures_are_their_tables(fit):
    steps = plots.plot_spot_volatility(fit, "30min").axes[1].lines[-1].get_ydata()[::2]
    assert np.array_equal(steps, fit.volatility("30min")["sigma"])
    assert np.array_equal(plots.plot_days(fit).axes[0].lines[2].get_ydata(), fit.days()["sigma"])
    response, parts = plots.plot_impact(fit, [500]).axes
    assert response.lines[1].get_ydata() == pytest.approx(list(fit.response().loc["all", "response"]))
    assert bar_lengths(parts, "x") == list(fit.impact(buckets=[500])["permanent"])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plot_value", {"start": 4500}),
        ("plot_value", {"start": "noon"}),
        ("plot_value", {"estimate": "true"}),
        ("plot_running", {"names": ["alpha"]}),
        ("plot_intraday", {"minutes": 0}),
    ],
)
def test_bad_arguments_are_refused(fit, name, options):
    with pytest.raises(nj.InputError):
        getattr(plots, name)(fit, **options)


def test_a_figure_shows_in_a_notebook_and_changes_no_setting(fit):
    settings, had_pyplot = dict(dict.items(matplotlib.rcParams)), "matplotlib.pyplot" in sys.modules
    assert plots.plot_spreads(fit)._repr_png_().startswith(b"\x89PNG")
    assert (dict(dict.items(matplotlib.rcParams)), "matplotlib.pyplot" in sys.modules) == (
        settings,
        had_pyplot,
    )


def test_the_command_saves_and_reports_on_the_shortest_of_tapes(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    times = pd.date_range("1999-07-06 10:00", periods=5, freq="200ms")
    pd.DataFrame({"time": times, "price": [45, 45.0625, 45, 45, 45.125]}).to_csv("trades.csv", index=False)
    command = ["fit", "trades.csv", "--model=nsmm", "--clustering=0,0", "--fix=sigma=0.3", "--json"]
    assert cli.main([*command, "--report", "no/fit.html"]) == 1
    assert cli.main([*command, "--save", "fit.nc", "--report", "fit.html"]) == 0
    assert json.loads(capsys.readouterr().out)["summary"]["rho"]["mean"] == pytest.approx(
        nj.load("fit.nc").params["rho"]
    )
    page = (tmp_path / "fit.html").read_text()
    assert page.count("<img") >= 6
    assert "<h1>trades.csv: " in page
    assert "Not drawn. A signature plot needs" in page


def test_the_default_report_names_the_symbol_and_opens_with_the_answer(trades, tmp_path):
    fit = nj.fit(trades.assign(symbol="A&B"))
    nj.write_report(fit, tmp_path / "fit.html")
    page = (tmp_path / "fit.html").read_text()
    titles = re.findall("<h2>(.*?)</h2>", page)
    assert ("<h1>A&amp;B: " in page, titles[0], titles[-1]) == (True, "Answer", "Parameters")
    assert page.count("<img") == len(titles) - 2
    shown = re.search(r"Volatility, %</th>\s*<td>(\d+\.\d) \((\d+\.\d) to (\d+\.\d)\)", page).groups()
    sigma = fit.summary().loc["sigma", ["mean", "5%", "95%"]]
    assert list(map(float, shown)) == pytest.approx(list(100 * sigma), abs=0.05)


def test_the_namespace_has_every_figure():
    files = Path(plots.__file__).parent.glob("figures/*.py")
    modules = [importlib.import_module(f"nsmm_jax.report.figures.{file.stem}") for file in files]
    figures = {draw for module in modules for name, draw in vars(module).items() if name.startswith("plot_")}
    assert figures == {getattr(plots, name) for name in plots.__all__}


def test_a_comparison_is_drawn_and_reported(tmp_path):
    columns = {
        "kind": ["model", "classical", "quotes"],
        "sigma": [0.3, 0.4, None],
        "spread": [0.02, None, 0.03],
    }
    table = pd.DataFrame(columns, ["nsmm", "<realized>", "effective_spread"])
    sigmas, spreads = (
        [line.get_xdata()[0] for line in axes.lines[2:]] for axes in plots.plot_comparison(table).axes
    )
    assert (sigmas, spreads) == ([0.3, 0.4], [0.02, 0.03, 0.03])
    nj.write_report(table, tmp_path / "compare.html")
    page = (tmp_path / "compare.html").read_text()
    assert (page.count("<img"), "&lt;realized&gt;" in page) == (1, True)

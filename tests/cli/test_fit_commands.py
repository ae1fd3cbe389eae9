import json

import pandas as pd
import pytest

import nsmm_jax as nj


@pytest.mark.parametrize(
    ("options", "model", "own"), [([], "book", "bounce"), (["--rho", 0.3], "nsmm", "rho")]
)
def test_the_demo_shows_estimates_near_the_truth(command, options, model, own):
    status, printed = command("demo", "--days", 4, *options, "--json")
    shown = json.loads(printed.out)
    assert (status, shown["model"]) == (0, model)
    for row in (shown["summary"][name] for name in ("sigma", "spread", own)):
        assert row["mean"] == pytest.approx(row["truth"], abs=4 * max(row["sd"], row["robust_sd"]))
    assert shown["answer"]["Volatility, %"]["truth"] == pytest.approx(
        100 * shown["summary"]["sigma"]["truth"]
    )


def test_fit_prints_and_writes_what_the_library_gives(command):
    assert command("simulate", "tape.csv.gz", "--days", 2, "--seed", 4, "--tick", "1/16")[0] == 0
    status, printed = command("fit", "tape.csv.gz", "--values", "values.csv", "--json")
    expected = nj.fit(nj.read_trades("tape.csv.gz"))
    assert status == 0
    assert json.loads(printed.out)["summary"]["sigma"]["mean"] == pytest.approx(
        expected.summary()["mean"]["sigma"], rel=1e-14
    )
    assert pd.read_csv("values.csv")["smoothed"].to_numpy() == pytest.approx(
        expected.values()["smoothed"].to_numpy()
    )
    text = command("fit", "tape.csv.gz", "--fractions")[1].out
    assert all(word in text for word in ("annual rate", "currency", "15/16", "500 < size"))
    within = "--jumps", "--days", "--time-of-day", "--impact", "--volatility", "path.csv", "--every", "5min"
    printed = json.loads(command("fit", "tape.csv.gz", *within, "--json")[1].out)
    assert [day["sigma"] for day in printed["by_day"].values()] == pytest.approx(
        list(expected.days()["sigma"])
    )
    assert printed["price_impact"]["all"] == pytest.approx(expected.impact().loc["all"].to_dict())
    assert (printed["jumps"], len(printed["by_time_of_day"])) == ({}, 13)
    assert list(pd.read_csv("path.csv")["sigma"]) == pytest.approx(list(expected.volatility("5min")["sigma"]))


def test_errors_are_one_line_and_lose_nothing(command, tmp_path):
    (tmp_path / "tape.csv").write_text("mine")
    for words, message in [
        (("simulate", "tape.csv"), "--overwrite"),
        (("fit", "*.csv", "--values", "tape.csv"), "one of the input files"),
        (("fit", "absent.csv"), "absent.csv"),
        (("demo", "--sigma", 32), "0.32, not 32"),
    ]:
        status, printed = command(*words)
        assert (status, printed.out, printed.err.count("\n")) == (1, "", 1)
        assert message in printed.err
    assert (tmp_path / "tape.csv").read_text() == "mine"

import json

import pandas as pd
import pytest

from tests.windows import SIZE, WINDOW, checked

FIT = ["--model", "nsmm", "--tick", "1/16", "--clustering", "0.1,0.08,0.15,0.3", "--fix", "mu=0"]


def test_it_prints_json_and_writes_the_values(command):
    WINDOW.to_csv("trades.csv", index=False)
    status, printed = command(
        "crosscheck", "trades.csv", *FIT, "--most-draws", 32, "--values", "v.csv", "--json"
    )
    report = json.loads(printed.out)
    assert (status, report["verdict"], report["agrees"]) == (0, "not converged", False)
    assert report["parameters"]["rho"]["filter_mean"] == pytest.approx(
        checked().table.loc["rho", "filter_mean"]
    )
    assert len(pd.read_csv("v.csv")["mcmc_mean"].dropna()) == SIZE


@pytest.mark.parametrize(
    ("words", "message"),
    [(["--mcmc-only", "--windows", 2], "--windows"), (["--figure", "no/f.png"], "no folder")],
)
def test_bad_options_are_refused_before_the_file_is_read(command, words, message):
    status, printed = command("crosscheck", "absent.csv", *words)
    assert (status, printed.out) == (1, "")
    assert message in printed.err

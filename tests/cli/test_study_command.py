import json

import pandas as pd
import pytest

import nsmm_jax as nj

DESIGN = ["--replicates", 2, "--days", 1, "--trades-per-day", 700]


def test_it_prints_json_and_writes_what_the_library_gives(command):
    status, printed = command("study", *DESIGN, "--vary", "rho=0.1,0.3", "--estimates", "all.csv", "--json")
    report, expected = json.loads(printed.out), nj.study(2, days=1, trades_per_day=700, rho=[0.1, 0.3])
    assert (status, report["replicates"], report["designs"]) == (0, 2, 2)
    assert report["summary"]["rho=0.3 sigma"]["bias"] == pytest.approx(
        expected.summary()["bias"][0.3, "sigma"]
    )
    pd.testing.assert_frame_equal(pd.read_csv("all.csv"), expected.estimates)


@pytest.mark.parametrize(
    ("words", "message"),
    [(["--calibrate", "--vary", "tick=1/8,1/16"], "one design"), (["--figure", "no/ranks.png"], "no folder")],
)
def test_bad_options_are_refused(command, words, message):
    status, printed = command("study", *DESIGN, *words)
    assert (status, printed.out) == (1, "")
    assert message in printed.err

import json

import pandas as pd
import pytest

import nsmm_jax as nj
from nsmm_jax import cli
from nsmm_jax.decomposition import decompose, simulate_quotes

QUOTES = simulate_quotes(3000, seed=41)[["time", "bid", "ask"]]


@pytest.fixture
def nsmm(tmp_path, capsys):
    def run(table, *options):
        table.to_csv(tmp_path / "ticks.csv", index=False)
        return cli.main(["decompose", str(tmp_path / "ticks.csv"), *options]), capsys.readouterr()

    return run


def test_it_prints_json_and_writes_what_the_library_gives(nsmm, tmp_path):
    status, printed = nsmm(QUOTES, "--json", "--causal", "--null", "3", "--out", str(tmp_path / "out"))
    report = json.loads(printed.out)
    assert (status, report["ticks"], report["causal"]) == (0, 3000, True)
    assert {"window_fits", "independence", "autocorrelations_summed_over_lags"} <= report.keys()
    expected = decompose(QUOTES, causal=True).components
    written = pd.read_csv(tmp_path / "out/components.csv")[expected.columns]
    pd.testing.assert_frame_equal(written, expected, rtol=0, atol=1e-10)
    assert {path.name for path in (tmp_path / "out").glob("*.png")} == {
        "components.png",
        "autocorrelations.png",
    }


def test_a_short_file_gets_a_message(nsmm):
    status, printed = nsmm(QUOTES[:20])
    assert status == 1
    assert "longer period" in printed.err


def test_the_regular_component_is_nearer_the_nsmm_value_than_the_price_is(nsmm):
    status, printed = nsmm(nj.simulate(seed=0, days=1)[["time", "price"]], "--against-nsmm", "--json")
    distances = json.loads(printed.out)["against_the_value"]
    assert status == 0
    assert distances["regular"]["rms_bp"] < distances["price"]["rms_bp"] / 2

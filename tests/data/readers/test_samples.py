"""The vendors' own files, which the project cannot ship."""

import numpy as np
import pandas as pd
import pytest

from nsmm_jax.data import prepare, read_daily, read_quotes, read_trades

TAPES = {"amzn_2012": 0.01, "bac_2013": 0.01, "es_futures_2013": 0.25, "etr_2019": 0.01}
TAPES |= {"ibm_1990": 1 / 8, "ibm_1999": 1 / 16, "ibm_2013": 0.01, "simulated": 1 / 16}


@pytest.mark.parametrize("name", TAPES)
def test_tick_and_market_of_each_tape_and_of_short_windows(real_data, name):
    path = real_data / "trades" / f"{name}.csv.gz"
    frame = pd.read_csv(path, usecols=[0, 1], header=0, names=["time", "price"], parse_dates=["time"])
    starts = np.random.default_rng(0).integers(0, len(frame) - 20, 40)
    tapes = [prepare(frame), *(prepare(frame[start : start + 20]) for start in starts)]
    market = "futures" if "futures" in name else "us_stocks"
    assert {(tape.tick, tape.market.name) for tape in tapes} == {(TAPES[name], market)}
    lost = len(frame) - len(read_trades(path))
    assert 0 < lost < len(frame) / 500 if name in ("ibm_1990", "ibm_1999") else lost == 0


@pytest.mark.parametrize(
    ("trades", "quotes", "reference"),
    [
        ("wrds_trades.csv.gz", "wrds_quotes.csv.gz", "etr_2019"),
        ("20131007_trade.zip", "20131007_quote.zip", "ibm_2013"),
    ],
)
def test_raw_files_give_the_tape_that_was_made_from_them_independently(real_data, trades, quotes, reference):
    ours = read_trades(real_data / "layouts" / trades, quotes=real_data / "layouts" / quotes)
    theirs = pd.read_csv(real_data / "trades" / f"{reference}.csv.gz", parse_dates=["time"])
    ours["time"] = ours["time"].dt.floor("us").astype(theirs["time"].dtype)
    assert len(ours.merge(theirs.drop_duplicates())) == len(ours) > 16_000


def test_every_sample_is_read(real_data):
    for path in (real_data / "layouts").iterdir():
        quoted = any(word in path.name for word in ("quote", "orderbook", "ticks", "reuters"))
        reader = read_daily if "yahoo" in path.name else read_quotes if quoted else read_trades
        table = (
            reader(path, columns=["time", "size", "bid", "ask", "price"])
            if "torq" in path.name
            else reader(path)
        )
        assert table["time"].is_monotonic_increasing
        assert table["time"].dt.year.between(1990, 2023).all()
        if reader is read_trades:
            assert prepare(table).tick == (1 / 8 if "torq" in path.name else 0.01), path.name

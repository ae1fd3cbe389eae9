"""A DataFrame gets the header recognition that a file gets."""

import numpy as np
import pandas as pd
import pytest

from nsmm_jax.data import prepare, read_trades
from nsmm_jax.decomposition import series
from nsmm_jax.runtime.errors import InputError

FORMS = {
    "renamed": lambda t: t.set_axis(["Timestamp", "Last", "Volume"], axis=1),
    "any name": lambda t: t.rename(columns={"time": "when"}),
    "text by any name": lambda t: t.astype({"time": str}).rename(columns={"time": "when"}),
    "index": lambda t: t.set_index("time"),
    "unnamed index": lambda t: t.set_index("time").rename_axis(None),
    "text": lambda t: t.astype({"time": str}).rename(columns={"time": "DateTime"}),
    "apart": lambda t: t.assign(date=t["time"].dt.date, time=t["time"].dt.time),
    "span": lambda t: t.assign(date=t["time"].dt.normalize(), time=t["time"] - t["time"].dt.normalize()),
    "epoch": lambda t: t.assign(time=t["time"].astype("int64") // 10**6 + 4 * 3_600_000),
    "zone": lambda t: t.assign(time=t["time"] + pd.Timedelta("4h")).rename(columns={"time": "Time (UTC)"}),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_usual_form_gives_the_same_tape(make_tape, form):
    tape = make_tape(600)
    frame = FORMS[form](tape)
    before = frame.copy()
    assert prepare(frame).frame[list(tape)].to_numpy().tolist() == tape.to_numpy().tolist()
    assert np.flatnonzero(series.prepare(frame, "1h").after_gap).tolist() == [600]
    pd.testing.assert_frame_equal(frame, before)


def test_dates_alone_are_not_trades(make_tape):
    tape = make_tape()
    with pytest.raises(InputError, match="no times of day"):
        prepare(tape.assign(date=tape["time"].dt.date).drop(columns="time"))


@pytest.mark.parametrize(
    ("header", "buy", "sell"),
    [
        *(("side", *pair) for pair in [(1, -1), (1.0, -1.0), ("BUY", "Sell"), ("B", "S"), ("B", "A")]),
        *(
            ("side", *pair)
            for pair in [(1, 0), (0, 1), (1, 2), (True, False), ("ask", "bid"), ("bid", "ask")]
        ),
        ("Aggressor Side", "buyer", "seller"),
        ("is_buyer_maker", False, True),
        ("type", "buy", "sell"),
    ],
)
def test_sides_become_signs(tmp_path, make_tape, header, buy, sell):
    signs = np.random.default_rng(0).choice([-1, 1], 600)
    frame = make_tape(step=0.3).assign(**{header: np.where(signs > 0, buy, sell)})
    frame["price"] = (frame["price"] + 0.01 * signs).round(2)
    frame.to_csv(tmp_path / "a.csv", index=False)
    for trades in (frame, read_trades(tmp_path / "a.csv")):
        side = prepare(trades).frame["side"]
        assert (side.dtype, side.tolist()) == (np.int8, signs.tolist())


def test_unknown_sides_and_quotes(make_tape):
    frame = make_tape(2).assign(side=["buy", None, "N", "sell"], BidPrice=pd.array([1, None, 1, 1], "Int64"))
    found = prepare(frame).frame
    assert found["side"].tolist() == [1, 0, 0, -1]
    np.testing.assert_array_equal(found["bid"], [1, np.nan, 1, 1])

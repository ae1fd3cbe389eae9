"""The tapes that the midpoint's law is learnt from: the quoted ones, variants of them, and simulated ones."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from validation.book import markets, queues
from validation.common import data_folder

DATA = data_folder()
QUOTED = DATA.parent / "quoted"
FAMILIES = ("us_2007", "us_modern", "china", "gulf", "crypto", "sparse", "simulated")


class Example(NamedTuple):
    name: str
    family: str
    origin: str  # examples that share trades share this, and are held out together
    scored: bool  # whether it is one of the scoreboard's tapes
    market: str
    trades: pd.DataFrame
    tick: float | None = None


def quoted():
    for tape in pd.read_csv(QUOTED / "tapes" / "tapes.csv").itertuples():
        trades = pd.read_csv(
            QUOTED / "tapes" / f"{tape.name}.csv.gz", parse_dates=["time"], date_format="ISO8601"
        )
        origin = tape.name.rsplit("_", 1)[0] if tape.family == "sparse" else tape.name
        yield Example(tape.name, tape.family, origin, True, tape.market, trades)


def with_telling_sizes(trades, rng):
    """Sizes that rise or fall with the cost, by a random power: few real tapes show either."""
    cost = (2 * trades["price"] - trades["bid"] - trades["ask"]).abs().round(9).rank(pct=True)
    return trades.assign(size=np.exp(rng.uniform(-2, 1) * cost + rng.normal(0, 1.2, len(cost))))


def variants(example, rng):
    """The same market as other feeds would show it. Each trade keeps the quotes that it met."""
    trades, family = example.trades, example.family

    def variant(name, rows, family=family):
        moves = trades["bid"].diff().abs().round(9)
        rows = rows.iloc[rng.integers(max(len(rows) - 5000, 1)) :][:5000].reset_index(drop=True)
        name, tick = f"{example.name}/{name}", float(moves[moves > 0].min())
        return example._replace(name=name, family=family, scored=False, trades=rows, tick=tick)

    def end_to_end(parts):
        return pd.concat(
            part.assign(time=part["time"] + pd.Timedelta(weeks=i)) for i, part in enumerate(parts)
        )

    if family in ("us_2007", "us_modern"):
        for every in (12, 20, 30):
            # Several clocks, end to end, make a tape as long as a sparse feed's.
            clocks = min(max(2500 * every // len(trades), 1), every // 3)
            parts = (trades.iloc[(i * every) // clocks :: every] for i in range(clocks))
            yield variant(f"a trade in {every}", end_to_end(parts), "sparse")
    if family == "china":
        yield variant("a trade in 10", trades.iloc[::10])
    if family == "sparse":
        yield from (
            variant(f"half {i}", part)
            for i, (_, part) in enumerate(trades.groupby(2 * trades.index // len(trades)))
        )
    if family in ("us_2007", "us_modern", "china", "gulf"):
        yield variant("a third, no sizes", trades[rng.random(len(trades)) < 0.35].drop(columns="size"))
        yield variant("short", trades.iloc[len(trades) // 3 :][: rng.integers(150, 600)])
        yield variant(
            "short and thin", trades.iloc[rng.integers(2000) :: rng.integers(2, 12)][: rng.integers(60, 400)]
        )
        yield variant("other sizes", with_telling_sizes(trades, rng))
    if family in ("us_modern", "china", "crypto"):
        yield variant("whole seconds", trades.assign(time=trades["time"].dt.floor("s")))
    if family in ("us_2007", "gulf") and rng.random() < 0.5:
        yield variant("whole minutes", trades.assign(time=trades["time"].dt.floor("min")))
    lit = (trades["price"] >= trades["ask"] - 1e-9) | (trades["price"] <= trades["bid"] + 1e-9)
    if family != "sparse" and lit.mean() < 0.8:
        yield variant("at the quotes", trades[lit])
    if family == "crypto" and (trades["time"].diff() == pd.Timedelta(0)).any():
        order = (trades["time"].diff() > pd.Timedelta(milliseconds=2)).cumsum().to_numpy()
        yield variant("a print a price", trades.groupby([order, trades["price"]], sort=False).head(1))
        for every in (3, 8, 25) if len(trades) > 5000 else (3,):
            lot = rng.integers(0, every, order[-1] + 1)[order]
            yield variant(f"an order in {every}", end_to_end(trades[lot == i] for i in range(every // 3 + 1)))


def examples():
    rng = np.random.default_rng(0)
    for example in quoted():
        yield example
        yield from variants(example, rng)
    dealers = pd.read_csv(DATA / "trades" / "ibm_1990.csv.gz", parse_dates=["time"])
    dealers["side"] = np.sign(2 * dealers["price"] - dealers["bid"] - dealers["ask"])
    for third, start in enumerate(range(0, 60_000, 20_000)):
        for family, rows in (
            ("dealers", dealers[start:][:10_000]),
            ("sparse", dealers[start + 3 : start + 20_000 : 10]),
        ):
            yield Example(f"ibm_1990/{family} {third}", family, "ibm_1990", False, "us_stocks", rows)
    simulated = {
        "textbook": (markets.textbook, 140),
        "order books": (markets.order_book, 160),
        "thin books": (markets.thin_book, 150),
        "queued books": (queues.queued_book, 160),
        "other models": (markets.other_model, 45),
    }
    for family, (simulate, count) in simulated.items():
        for seed in range(count):
            name = f"{family}/{seed}"
            trades = simulate(seed)
            if family.endswith("books") and rng.random() < 0.25:
                trades = with_telling_sizes(trades, rng)
            yield Example(name, family, name, False, "us_stocks", trades, markets.TICK)

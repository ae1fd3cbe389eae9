"""Draw the manual's pictures, all from simulated trades: python docs/pictures/draw.py"""

import io
from pathlib import Path

import numpy as np
from PIL import Image

import nsmm_jax as nj
from nsmm_jax.report.charts.axis import Axis, percent
from nsmm_jax.report.charts.chart import BLACK, BLUE, GREY, ORANGE, Chart, Panel
from nsmm_jax.report.charts.figure import figure_of

PENNIES = {"days": 1, "trades_per_day": 2000, "tick": 0.01}


def save(name, *panels):
    """With a small palette, which takes a third of the space."""
    figure_of(Chart.grid(panels, 2, 2.7)).savefig(content := io.BytesIO(), format="png", dpi=100)
    image = Image.open(content).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
    image.save(Path(__file__).with_name(f"{name}.png"), optimize=True)


def path(trades):
    panel = Panel(Axis("Trade", margin=0.02), Axis("Dollars"))
    panel.dots(trades.index, trades["price"], BLACK, "trade", size=3)
    panel.line(trades.index, trades["value"], ORANGE, "true value", width=1)
    return panel


def distances(trades):
    counts, edges = np.histogram(100 * (trades["price"] - trades["value"]), np.arange(-4.25, 4.5, 0.5))
    panel = Panel(Axis("Price less value, cents"), Axis("Share of trades", 0, format=percent))
    panel.bars("y", edges[:-1] + 0.25, counts / len(trades), BLUE, width=0.4)
    return panel


def value():
    trades = nj.simulate(seed=1, model="book", price=60.0, bounce=2.0, sigma=0.25, **PENNIES)
    found, panel = nj.fit(trades, prices_only=True).values()[700:820], path(trades[700:820])
    mean, sd = found["smoothed"], found["smoothed_sd"]
    panel.line(found.index, mean, BLUE, "estimate from trades alone", width=1)
    panel.band(found.index, mean - 2 * sd, mean + 2 * sd, BLUE, "± 2 sd")
    save("value", panel)


def book():
    trades = nj.simulate(seed=1, model="book", price=60.0, bounce=2.0, sigma=0.25, **PENNIES)
    shown, left = trades[700:760], path(trades[700:760])
    steps = np.add.outer(shown.index.to_numpy(), [-0.5, 0.5]).ravel()
    left.band(steps, shown["bid"].repeat(2), shown["ask"].repeat(2), BLUE, "bid to ask")
    save("book", left, distances(trades))


def bidask():
    trades = nj.simulate(seed=0, model="bidask", price=20.0, sigma=0.2, **PENNIES)
    save("bidask", path(trades[700:800]), distances(trades))


def nsmm():
    trades = nj.simulate(seed=0, model="nsmm")
    shares = (trades["price"] % 1 * 16).value_counts(normalize=True)
    right = Panel(
        Axis("Fraction of a dollar, sixteenths", most=9), Axis("Share of trades", 0, format=percent)
    )
    right.bars("y", shares.index, shares, BLUE)
    right.rule("y", 1 / 16, GREY, "no clustering", dashed=True)
    save("nsmm", path(trades[700:800]), right)


if __name__ == "__main__":
    for draw in (value, book, bidask, nsmm):
        draw()

"""Draw the manual's pictures, all from simulated trades: python docs/pictures/draw.py"""

import io
from pathlib import Path

import numpy as np
from PIL import Image

import nsmm_jax as nj
from nsmm_jax.report.style import BAND, BLUE, GREY, ORANGE, canvas, legend, png

PENNIES = {"days": 1, "trades_per_day": 2000, "tick": 0.01}


def save(figure, name):
    """With a small palette, which takes a third of the space."""
    legend(figure)
    image = Image.open(io.BytesIO(png(figure, 100))).convert("RGB")
    image.quantize(128, Image.Quantize.FASTOCTREE).save(
        Path(__file__).with_name(f"{name}.png"), optimize=True
    )


def draw_trades(axes, trades):
    axes.plot(trades["price"], ".", color="black", markersize=4, label="trade")
    axes.plot(trades["value"], color=ORANGE, linewidth=1, label="true value")
    axes.set(xlabel="Trade", ylabel="Dollars")


def draw_distances(axes, trades):
    cents = 100 * (trades["price"] - trades["value"])
    shares = np.full(len(cents), 100 / len(cents))
    axes.hist(cents, np.arange(-4.25, 4.5, 0.5), weights=shares, color=BLUE, rwidth=0.8)
    axes.set(xlabel="Price less value, cents", ylabel="% of trades")


def value():
    trades = nj.simulate(seed=1, model="book", price=60.0, bounce=2.0, sigma=0.25, **PENNIES)
    found = nj.fit(trades, prices_only=True).values()[700:820]
    mean, sd = found["smoothed"], found["smoothed_sd"]
    figure, (axes,) = canvas(height=3)
    draw_trades(axes, trades[700:820])
    axes.plot(mean, color=BLUE, linewidth=1, label="estimate from trades alone")
    axes.fill_between(found.index, mean - 2 * sd, mean + 2 * sd, label="± 2 sd", **BAND)
    save(figure, "value")


def book():
    trades = nj.simulate(seed=1, model="book", price=60.0, bounce=2.0, sigma=0.25, **PENNIES)
    shown = trades[700:760]
    figure, (left, right) = canvas(2, 2, height=2.8)
    draw_trades(left, shown)
    left.fill_between(shown.index, shown["bid"], shown["ask"], step="mid", label="bid to ask", **BAND)
    draw_distances(right, trades)
    save(figure, "book")


def bidask():
    trades = nj.simulate(seed=0, model="bidask", price=20.0, sigma=0.2, **PENNIES)
    figure, (left, right) = canvas(2, 2, height=2.8)
    draw_trades(left, trades[700:800])
    draw_distances(right, trades)
    save(figure, "bidask")


def nsmm():
    trades = nj.simulate(seed=0, model="nsmm")
    shares = 100 * (trades["price"] % 1 * 16).value_counts(normalize=True)
    figure, (left, right) = canvas(2, 2, height=2.8)
    draw_trades(left, trades[700:800])
    right.bar(shares.index, shares, color=BLUE)
    right.axhline(100 / 16, color=GREY, linestyle="--")
    right.set(xlabel="Fraction of a dollar, sixteenths", ylabel="% of trades", xticks=range(0, 16, 2))
    save(figure, "nsmm")


if __name__ == "__main__":
    for draw in (value, book, bidask, nsmm):
        draw()

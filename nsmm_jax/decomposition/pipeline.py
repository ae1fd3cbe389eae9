"""From a log price to its components: smooth, sharpen, unmix and join the windows."""

from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
from jax import Array

from nsmm_jax.decomposition import causal, ica, news
from nsmm_jax.decomposition.true_price import Model
from nsmm_jax.decomposition.windows import LEAST_TICKS, Windows, batched
from nsmm_jax.runtime.errors import InputError, require_choice, require_count
from nsmm_jax.runtime.precision import float64

# How firmly the true price, surprise and inventory units are held to their inputs. The true price is a
# level, whose correlations within a window are mostly chance, so it is left free to absorb them. The
# inventory input is already a conditional mean, which mixing can only harm.
ANCHORS = {"sharpened": (0.0, 5.0, 10.0), "paper": (0.0, 0.0, 0.0), "references": None}
COMPONENTS = ("regular", "surprise", "inventory")
LARGEST_WINDOW = 65_536
MOST_ICA_STEPS = 10_000


@dataclass(frozen=True)
class Settings:
    method: str
    causal: bool
    window: int
    decay: float
    ica_steps: int

    def __post_init__(self) -> None:
        require_choice("method", self.method, ANCHORS)
        require_count("window", self.window, LEAST_TICKS, LARGEST_WINDOW)
        if not (isinstance(self.decay, Real) and 0 < self.decay < 1):
            raise InputError(f"decay must lie between 0 and 1, such as the paper's 0.9, not {self.decay!r}.")
        require_count("ica_steps", self.ica_steps, 1, MOST_ICA_STEPS)


class Separation(NamedTuple):
    """The stages of one run. A series has the rows true price, surprise and inventory: shape (3, ticks)."""

    series: np.ndarray  # (ticks,) the log price that was separated
    windows: Windows
    model: Model  # a batch, with one entry a window
    noise_evidence: np.ndarray
    events: news.Events
    references: np.ndarray
    inputs: np.ndarray  # what the network saw
    network: ica.Network | None  # a batch, with one entry a window
    components: np.ndarray  # regular, surprise and inventory


analyse = batched(news.analyse)


@batched
def unmix(lesson: Array, served: Array, anchor: Array, max_steps: Array) -> tuple[ica.Network, Array]:
    """A network trained on `lesson`, and its surprise and inventory for `served`."""
    network = ica.unmix(lesson, anchor, max_steps)
    return network, ica.outputs(network, served)[1:]


def moving_average(series: np.ndarray, decay: float) -> np.ndarray:
    """s(t) = (1 − decay) series(t) + decay · s(t − 1)."""
    return pd.Series(series).ewm(alpha=1 - decay, adjust=False).mean().to_numpy()


@float64
def separate(series: np.ndarray, settings: Settings, label: str | None = None) -> Separation:
    decay = float(settings.decay)
    windows = (Windows.trailing if settings.causal else Windows.centred)(len(series), int(settings.window))
    lengths, tails = windows.ends - windows.starts, news.fading_tails(decay, windows.span)
    analysis = windows.map(lambda k: analyse((windows.lessons(series, k), lengths[k]), decay, tails), label)
    if settings.causal:
        residual, (impulses, inventory), events = causal.filter_ticks(series, analysis, windows, decay)
    else:
        residual, (impulses, inventory) = windows.join(analysis.residual), windows.join(analysis.sharpened)
        events = jax.tree.map(lambda field: windows.join(field, fade=False), analysis.events)

    true_price = series - residual
    inputs = references = np.stack([true_price, true_price - moving_average(true_price, decay), residual])
    if settings.method == "sharpened":
        inputs = np.stack([series - inventory, moving_average(impulses, decay) / (1 - decay), inventory])

    anchor = ANCHORS[settings.method]
    network, fleeting = None, inputs[1:]
    if anchor is not None:
        options = np.array(anchor), int(settings.ica_steps)
        network, outputs = windows.map(
            lambda k: unmix((windows.lessons(inputs, k), windows.served(inputs, k)), *options), label
        )
        fleeting = windows.join(outputs)
    components = np.stack([series - fleeting[0] - fleeting[1], *fleeting])
    return Separation(
        series,
        windows,
        analysis.model,
        analysis.noise_evidence,
        events,
        references,
        inputs,
        network,
        components,
    )

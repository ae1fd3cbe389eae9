"""The NSMM in plain NumPy, written from the paper. It shares no code with the package."""

import functools

import numpy as np
import pandas as pd

YEAR = 252 * 23_400
SIXTEENTHS = (16, 8, 4, 2)
CLUSTERING = (0.1, 0.08, 0.15, 0.3)


def price_class(ticks, steps):
    return next((k for k, step in enumerate(steps) if ticks % step == 0), len(steps))


@functools.cache
def clustering_law(start, steps, weights):
    """{price: probability} after clustering, by searching outwards for each rounder class."""
    own = price_class(start, steps)
    law = {start: 1 - sum(weights[:own])}
    for target in range(own):
        distance = next(
            d for d in range(1, 999) if target in (price_class(start + s * d, steps) for s in (-1, 1))
        )
        ends = [end for end in (start - distance, start + distance) if price_class(end, steps) == target]
        law |= dict.fromkeys(ends, weights[target] / len(ends))
    return law


def price_probability(price, rounded, rho, steps=SIXTEENTHS, weights=CLUSTERING):
    """P(Y = price | R[X] = rounded), in ticks."""
    total, span = 0.0, steps[0] if steps else 0
    for noisy in range(price - span, price + span + 1):
        noise = np.abs(noisy - np.asarray(rounded))
        chance = (1 - rho) * np.where(noise == 0, 1.0, rho**noise / 2)
        total = total + chance * clustering_law(noisy, steps, weights).get(price, 0.0)
    return total


def frame(seconds, prices):
    times = pd.Timestamp("1999-07-06 09:30") + pd.to_timedelta(np.asarray(seconds), unit="s")
    return pd.DataFrame({"time": times, "price": prices})


def draw(seed, count, start, sigma, rho, gaps, steps=SIXTEENTHS, weights=CLUSTERING):
    """Seconds, prices and values in ticks, for gaps drawn from the list `gaps`."""
    rng = np.random.default_rng(seed)
    gap = rng.choice(gaps, count)
    variance = sigma**2 * gap / YEAR
    value = start * np.exp(np.cumsum(rng.normal(-variance / 2, np.sqrt(variance))))
    noisy = np.rint(value).astype(int) + (rng.geometric(1 - rho, count) - 1) * rng.choice([-1, 1], count)
    laws = [clustering_law(int(ticks), steps, weights) for ticks in noisy]
    return np.cumsum(gap), np.array([rng.choice(list(law), p=list(law.values())) for law in laws]), value


class Dense:
    """A filter on every cell of a fixed range, with the exact lognormal kernel as a full matrix.

    A gap must be 0 or long enough for its step to span about a cell, so that the kernel may be sampled.
    """

    def __init__(self, seconds, prices, cells, beyond=14, steps=SIXTEENTHS, weights=CLUSTERING):
        ticks = np.arange(max(min(prices) - beyond, 1), max(prices) + beyond + 1)
        self.ticks, self.cells, self.steps, self.weights = ticks, cells, steps, weights
        self.value = (ticks[:, None] - 0.5 + (np.arange(cells) + 0.5) / cells).ravel()
        self.gaps, self.prices = np.diff(seconds), [int(price) for price in prices]

    def kernels(self, mu, sigma):
        """{gap: [from, to]}."""
        log_return, kernels = np.log(self.value / self.value[:, None]), {0: np.eye(len(self.value))}
        for gap in set(self.gaps) - {0}:
            variance = sigma**2 * gap / YEAR
            density = np.exp(-np.square(log_return - mu * gap / YEAR + variance / 2) / (2 * variance))
            kernels[gap] = density / (np.sqrt(2 * np.pi * variance) * self.value * self.cells)
        return kernels

    def emissions(self, rhos):
        """{price: [rho, cell]}."""
        rhos = np.reshape(rhos, (-1, 1))
        return {
            price: price_probability(price, self.ticks, rhos, self.steps, self.weights).repeat(
                self.cells, axis=1
            )
            for price in set(self.prices)
        }

    def filter(self, mu, sigma, rhos):
        """[rho] log-likelihoods, and [trade, rho, cell] filtered laws."""
        kernels, emissions = self.kernels(mu, sigma), self.emissions(rhos)
        first = emissions[self.prices[0]]
        laws, total = [first / first.sum(axis=1, keepdims=True)], 0.0
        for gap, price in zip(self.gaps, self.prices[1:], strict=True):
            mass = (laws[-1] @ kernels[gap] if gap else laws[-1]) * emissions[price]
            total = total + np.log(mass.sum(axis=1))
            laws.append(mass / mass.sum(axis=1, keepdims=True))
        return total, np.array(laws)

    def smooth(self, mu, sigma, rho):
        """[trade, cell] filtered and smoothed laws."""
        kernels, emissions = self.kernels(mu, sigma), self.emissions(rho)
        filtered, future = self.filter(mu, sigma, rho)[1][:, 0], [np.ones(len(self.value))]
        for gap, price in zip(self.gaps[::-1], self.prices[:0:-1], strict=True):
            later = kernels[gap] @ (emissions[price][0] * future[-1])
            future.append(later / later.max())
        smoothed = filtered * future[::-1]
        return filtered, smoothed / smoothed.sum(axis=1, keepdims=True)


def dense_log_likelihood(seconds, prices, mu, sigma, rhos, cells, **options):
    """Extrapolated from `cells` a tick and half as many, which leaves a fourth-order error."""
    fine, coarse = (
        Dense(seconds, prices, m, **options).filter(mu, sigma, rhos)[0] for m in (cells, cells // 2)
    )
    return fine + (fine - coarse) / 3

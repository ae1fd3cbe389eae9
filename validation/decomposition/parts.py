"""Each stage against what is known: the wavelets, EM's Hurst exponent and noise, and the network."""

import jax
import numpy as np
import pandas as pd
import pywt

from nsmm_jax.decomposition import decompose, ica, simulate_quotes, wavelets
from nsmm_jax.runtime.precision import float64
from validation.decomposition.peer import fast_ica

SEED = 2000
TICKS, MIXTURES = 1024, 200
SOURCES = {
    "heavy tails": ["laplace", "student", "laplace"],
    "light tails": ["uniform", "sine", "uniform"],
    "both": ["laplace", "uniform", "sine"],
    "one normal": ["student", "uniform", "normal"],
}


def wavelet_error(generator):
    series = np.cumsum(generator.standard_normal(TICKS))
    levels = wavelets.level_count(TICKS)
    theirs = pywt.mra(np.append(series, series[::-1]), "db2", levels, transform="swt")[:0:-1]
    ours = [wavelets.weighted_details(wavelets.mirrored_spectrum(series), row) for row in np.eye(levels)]
    return np.abs(np.array(ours) - np.array(theirs)[:, :TICKS]).max()


def em_fits():
    for seed, hurst in enumerate([0.3, 0.4, 0.5, 0.6, 0.7, 0.8], SEED):
        for noise in (0.5, 1.0, 3.0):
            quotes = simulate_quotes(147 * TICKS, seed=seed, hurst=hurst, noise_sd=noise * 1e-5, jump_rate=0)
            fits = decompose(quotes, method="references").windows
            found, noise_sd = fits["hurst"], fits["noise_sd"].median() / 1e-5
            yield {
                "hurst": hurst,
                "noise": noise,
                "median": found.median(),
                "sd": found.std(),
                "noise_sd": noise_sd,
            }


def source(kind, generator):
    return {
        "laplace": generator.laplace(size=TICKS),
        "student": generator.standard_t(4, TICKS),
        "uniform": generator.random(TICKS),
        "normal": generator.standard_normal(TICKS),
        "sine": np.sin(generator.uniform(0.05, 1) * np.arange(TICKS)),
    }[kind]


def amari_distance(product):
    """0 for a scaled permutation, and at most 1."""
    size, count = np.abs(product), len(product)
    excess = sum((size.sum(axis) / size.max(axis) - 1).sum() for axis in (0, 1))
    return excess / (2 * count * (count - 1))


def unmixing_errors(generator):
    unmix = jax.jit(ica.unmix)
    for name, kinds in SOURCES.items():
        for _ in range(MIXTURES):
            sources = np.array([source(kind, generator) for kind in kinds])
            mixing = generator.standard_normal((3, 3))
            mixed = mixing @ (sources / sources.std(axis=1, keepdims=True))
            weights = np.asarray(unmix(mixed, np.zeros(3), 200).weights) @ mixing
            yield {
                "sources": name,
                "network": amari_distance(weights / np.linalg.norm(weights, axis=1, keepdims=True)),
                "fastica": amari_distance(fast_ica(mixed).components_ @ mixing),
            }


@float64
def main():
    generator = np.random.default_rng(SEED)
    print(
        f"Largest difference from PyWavelets' details of a walk of unit steps: {wavelet_error(generator):.1e}"
    )
    print(
        "\nEM over 147 windows, with noise in steps\n",
        pd.DataFrame(em_fits()).round(3).to_string(index=False),
    )
    errors = pd.DataFrame(unmixing_errors(generator)).groupby("sources").agg(["median", "mean", "max"])
    print(f"\nAmari distance over {MIXTURES} random mixtures\n", errors.round(4).to_string())


if __name__ == "__main__":
    main()

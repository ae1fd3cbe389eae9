import numpy as np
import pytest
import pywt

from nsmm_jax.decomposition import wavelets
from nsmm_jax.runtime.precision import float64

WINDOW = 128
LEVELS = wavelets.level_count(WINDOW)
SERIES = np.cumsum(np.random.default_rng(0).standard_normal(WINDOW))
MIRRORED = np.append(SERIES, SERIES[::-1])


@float64
def test_variances_are_those_of_pywavelets_stationary_transform():
    details = pywt.swt(MIRRORED, "db2", LEVELS, trim_approx=True)[:0:-1]
    found = wavelets.wavelet_variances(wavelets.mirrored_spectrum(SERIES))
    assert np.asarray(found) == pytest.approx(np.mean(np.square(details), axis=1), rel=1e-12)


@float64
def test_weighting_the_scales_is_the_orthogonal_transform_averaged_over_shifts():
    weights = np.random.default_rng(1).random(LEVELS)

    def shifted(shift):
        coarse, *details = pywt.wavedec(np.roll(MIRRORED, shift), "db2", "periodization", LEVELS)
        weighted = [weight * detail for weight, detail in zip(weights[::-1], details, strict=True)]
        return np.roll(pywt.waverec([0 * coarse, *weighted], "db2", "periodization"), -shift)[:WINDOW]

    expected = np.mean([shifted(shift) for shift in range(2**LEVELS)], axis=0)
    found = wavelets.weighted_details(wavelets.mirrored_spectrum(SERIES), weights)
    assert np.asarray(found) == pytest.approx(expected, abs=1e-12)

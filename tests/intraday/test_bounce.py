import numpy as np
import pytest
from scipy import stats

from nsmm_jax.intraday.volatility.bounce import LANES, RUN_UP, log_likelihoods

COUNT = 40 * LANES


def filtered(change, step, noise, blur_share, buy=0.5):
    opening = 100.0 * (step + noise) * (np.arange(COUNT) == 0)
    orders = np.stack(np.broadcast_arrays(change, buy, step, step, noise, opening, 0.0))
    return log_likelihoods(orders, np.array([[1.0], [1.0], [0.0], [blur_share]]))[0]


def on_a_fine_grid(price, step, half_spread):
    value = np.arange(price.min() - 8, price.max() + 8, 1 / 16) + 1 / 32
    kernel = stats.norm.pdf(np.arange(-96, 97) / 16, scale=step**0.5)
    belief, logs = np.ones(len(value)), []
    for each in price:
        belief = np.convolve(belief, kernel / kernel.sum(), "same")
        belief *= (np.abs(np.abs(each - value) - half_spread) < 0.5) / 2
        logs.append(np.log(belief.sum()))
        belief /= belief.sum()
    return np.array(logs)


@pytest.mark.parametrize(("step", "half_spread"), [(1.0, 1.0), (0.1, 1.0), (1.0, 3.0)])
def test_the_likelihood_is_near_that_of_an_exact_filter(step, half_spread):
    random = np.random.default_rng(0)
    value = np.cumsum(random.normal(0, step**0.5, COUNT))
    price = np.rint(value + half_spread * random.choice([-1, 1], COUNT))
    logs = filtered(np.diff(price, prepend=price[0]), step, half_spread**2, 1e-6)
    errors = (logs - on_a_fine_grid(price, step, half_spread))[RUN_UP:]
    # A Kalman filter's normal law loses 0.1 to 1 a trade on these tapes.
    assert abs(errors.mean()) < 0.01


def test_with_all_noise_in_the_blur_it_is_a_kalman_filter_even_far_in_the_tail():
    random = np.random.default_rng(1)
    change = np.diff(np.cumsum(random.normal(0, 30, COUNT)) + random.normal(0, 20, COUNT), prepend=0)
    change[0], change[500] = 0.0, 1500.0
    mean, variance, expected = 0.0, 1e9, []
    for each in change:
        mean, total = mean - each, variance + 900 + 400
        expected.append(stats.norm.logpdf(mean, scale=total**0.5))
        mean, variance = mean * 400 / total, (variance + 900) * 400 / total
    # The slice of a normal that stands for rounding is never under 0.2 sd wide, which blurs the density.
    logs = filtered(change, 900.0, 400.0, 1.0)
    np.testing.assert_allclose(logs[RUN_UP:], expected[RUN_UP:], rtol=0.02)

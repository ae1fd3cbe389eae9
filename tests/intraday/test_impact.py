import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from nsmm_jax import InputError

COUNT, KEPT = 20_000, 0.02


@pytest.fixture(scope="module")
def dealer(known):
    """A trade pays KEPT and its lasting effect on the value: 1 cent, or 3 if it is large."""

    def make(seed, blur=0.0):
        random = np.random.default_rng(seed)
        side, size = random.choice([-1, 1], COUNT), random.choice([100, 1000], COUNT)
        lasting = np.where(size > 100, 0.03, 0.01)
        value = 100 + np.cumsum(side * lasting + random.integers(-1, 2, COUNT) / 100)
        time = pd.date_range("2024-03-04 09:30", periods=COUNT, freq="s")
        trades = pd.DataFrame({"time": time, "price": (value + KEPT * side).round(2), "size": size})
        buy = expit(2 * (side + blur * random.normal(size=COUNT)) / blur**2) if blur else (side + 1) / 2
        return known(trades, filtered=value, spread=2 * (KEPT + lasting), buy=buy)

    return make


@pytest.mark.parametrize("blur", [0.0, 1.0])
def test_the_parts_are_found_by_size_even_if_sides_are_uncertain(dealer, blur):
    table = dealer(0, blur).impact(horizon=5, level=0.999)
    assert table.index.tolist() == ["all", "0 < size ≤ 100", "500 < size ≤ 1,000"]
    for name, truth in {"permanent": [0.04, 0.02, 0.06], "transitory": [0.04] * 3}.items():
        assert ((table[f"{name}_0.05%"] < truth) & (truth < table[f"{name}_99.95%"])).all()
        np.testing.assert_allclose(table[name], truth, atol=0.005)
    np.testing.assert_allclose(table["permanent"] + table["transitory"], table["spread"])


def test_the_response_is_half_the_permanent_part_at_each_horizon(dealer):
    fit = dealer(1)
    response = fit.response(after=(1, 7))
    assert response.columns.tolist() == ["response", "5%", "95%"]
    np.testing.assert_allclose(response.xs(7, level="after")["response"], fit.impact(7)["permanent"] / 2)
    pd.testing.assert_frame_equal(fit.impact("7s"), fit.impact(7))


@pytest.mark.parametrize(
    "arguments", [{"horizon": 0}, {"horizon": "later"}, {"buckets": (5, 1)}, {"level": 90}]
)
def test_bad_arguments_are_refused(dealer, arguments):
    with pytest.raises(InputError, match=next(iter(arguments))):
        dealer(0).impact(**arguments)

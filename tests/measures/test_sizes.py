import numpy as np
import pytest

from nsmm_jax.measures.sizes import SIZE_BUCKETS, size_ranges


@pytest.mark.parametrize(
    ("sizes", "buckets", "limits"),
    [
        ([100, 200, 3000], None, ["100", "500", "5,000"]),
        ([100, 100], None, ["100"]),
        ([0.001, 0.004, 0.5], None, ["0.001", "0.01", "1"]),
        ([1, 2, 30], None, ["1", "10", "100"]),
        ([5e4, 3e6], None, ["100,000", "10,000,000"]),
        ([1, 2, 30], SIZE_BUCKETS, ["100"]),
    ],
)
def test_the_default_ranges_suit_shares_coins_and_contracts(sizes, buckets, limits):
    labels, place = size_ranges(np.repeat(sizes, 10).astype(float), buckets)
    assert [label.split("≤ ")[1] for label in labels] == limits
    assert (np.diff(place) >= 0).all()

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from nsmm_jax.runtime.digits import as_known


def test_an_estimate_is_rounded_with_its_error_and_the_rest_is_left():
    table = pd.DataFrame(
        {
            "price": 102.5625,
            "mean": [0.10267, -1e-18, 0.123456, np.nan],
            "sd": [0.0086586, 0.1, 0.0, np.nan],
            "robust_sd": [0.0123, 1e-17, 0.0, np.nan],
            "sigma": 0.28363,
            "sigma_5%": 0.26878,
            "sigma_95%": 0.29931,
        }
    )
    shown = as_known(table)
    assert list(shown.iloc[0]) == [102.5625, "0.103", "0.009", "0.012", "0.284", "0.269", "0.299"]
    assert list(shown["mean"][1:3]) == ["0.00", "0.12346"]
    assert pd.isna(shown["mean"][3])
    assert table["mean"][0] == 0.10267


def test_the_sd_of_a_sample_is_not_taken_for_an_error():
    table = pd.DataFrame({"mean": [0.0003], "sd": [0.012]})
    pd.testing.assert_frame_equal(as_known(table), table)


def test_a_spread_in_other_units_has_the_same_digits():
    columns = {"spread": 0.086, "spread_se": 0.014, "spread_bp": 3.8354, "spread_error": -0.18166}
    assert list(as_known(pd.DataFrame([columns])).iloc[0]) == ["0.086", "0.014", "3.8", "-0.18"]


@given(st.floats(-1e3, 1e3), st.floats(0.01, 1e3))
def test_rounding_costs_a_small_part_of_the_error(mean, error):
    shown = as_known(pd.DataFrame({"x": [mean], "x_se": [error]}))["x"][0]
    assert abs(float(shown.replace(",", "")) - mean) <= error / 5.99

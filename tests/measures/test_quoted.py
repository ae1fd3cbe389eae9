import numpy as np
import pandas as pd
import pytest

from nsmm_jax.data import prepare
from nsmm_jax.measures.classical import classical_estimates, quote_measures
from nsmm_jax.measures.quoted import quoted_costs

ROWS = [
    ("2024-03-04 10:00", 10.02, 10.00, 10.02),  # at the ask
    ("2024-03-04 10:01", 10.01, 10.00, 10.02),  # at the midpoint, on a down tick
    ("2024-03-04 10:02", 10.01, 10.00, 10.02),  # still on that down tick
    ("2024-03-04 10:03", 11.00, 10.00, 10.02),  # a bad print
    ("2024-03-04 10:05", 10.02, 10.02, 10.06),  # at the bid
    ("2024-03-04 10:06", 10.02, 0.00, 10.06),  # no bid
    ("2024-03-05 09:30", 12.01, 12.00, 12.02),  # at the midpoint, with no earlier price that day
]


@pytest.fixture
def frame():
    return pd.DataFrame(ROWS, columns=["time", "price", "bid", "ask"])


def test_a_worked_example(frame):
    costs = quoted_costs(prepare(frame, tick=0.01))
    assert costs.index.tolist() == [0, 1, 2, 4, 6]
    assert costs.side.tolist() == [1, -1, -1, -1, 0]
    np.testing.assert_allclose(costs.quoted, [0.02, 0.02, 0.02, 0.04, 0.02])
    np.testing.assert_allclose(costs.effective, [0.02, 0, 0, 0.04, 0], atol=1e-12)
    np.testing.assert_allclose(costs.impact, [0.06, -0.06, -0.06, 0, 0], atol=1e-12)
    np.testing.assert_allclose(costs.realized + costs.impact, costs.effective, atol=1e-12)


def test_without_quotes_there_are_no_quote_measures(frame):
    assert quote_measures(prepare(frame[["time", "price"]], tick=0.01)).empty
    assert quote_measures(prepare(frame.assign(bid=np.nan), tick=0.01)).empty


@pytest.mark.parametrize(
    ("name", "effective", "roll", "edge", "volatility"),
    [("amzn_2012", 9.89, 1.70, 5.49, 0.24), ("etr_2019", 1.45, 1.09, 1.65, 0.16)],
)
def test_reference_values_on_real_tapes(real_data, name, effective, roll, edge, volatility):
    tape = prepare(pd.read_csv(real_data / "trades" / f"{name}.csv.gz"))
    table = pd.concat([classical_estimates(tape), quote_measures(tape)])
    cents = 100 * table.spread[["effective_spread", "roll", "edge"]]
    assert cents.tolist() == pytest.approx([effective, roll, edge], abs=0.005)
    assert table.sigma["midpoint_volatility"] == pytest.approx(volatility, abs=0.005)

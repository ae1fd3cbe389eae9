import numpy as np
import pandas as pd
import pytest
from statsmodels.api import OLS

from nsmm_jax.data import prepare
from nsmm_jax.measures import order_flow
from nsmm_jax.measures.classical import classical_estimates

KEPT, LASTING, PERSISTENCE = 0.01, 0.02, 0.4


def market(seed, count=3000):
    """Madhavan, Richardson and Roomans' own: the value moves with the surprise in the side."""
    random = np.random.default_rng(seed)
    side = np.cumprod(np.where(random.uniform(size=count) < (1 + PERSISTENCE) / 2, 1.0, -1.0))
    value = np.cumsum(LASTING * (side - PERSISTENCE * np.roll(side, 1)) + random.normal(0, 0.02, count))
    return np.diff(value + KEPT * side, prepend=np.nan), side


@pytest.mark.parametrize("estimate", [order_flow.madhavan_richardson_roomans, order_flow.hasbrouck_var])
def test_the_parts_are_recovered_with_honest_errors(estimate):
    fits = pd.DataFrame([estimate(*market(seed)) for seed in range(60)])
    for name, truth in {"spread": 2 * (KEPT + LASTING), "permanent": 2 * LASTING}.items():
        scores = (fits[name] - truth) / fits[f"{name}_se"]
        assert abs(scores.mean()) < 4 / 60**0.5
        assert scores.std() == pytest.approx(1, abs=4 / 120**0.5)


def test_glosten_harris_is_their_regression_read_at_the_mean_size():
    (change, side), size = market(0), np.random.default_rng(1).integers(1, 50, 3000) * 100.0
    regressors = np.column_stack([np.diff(side), np.diff(side * size), side[1:], (side * size)[1:]])
    fit = OLS(change[1:], regressors).fit(cov_type="HAC", cov_kwds={"maxlags": order_flow.ERROR_LAGS})
    test = fit.t_test(2 * np.array([[1, size.mean(), 1, size.mean()], [0, 0, 1, size.mean()]]))
    assert order_flow.glosten_harris(change, side, size) == pytest.approx((*test.effect, *test.sd), rel=1e-5)


def test_one_sided_or_short_tapes_give_blanks():
    change, side = market(0)
    assert np.isnan(order_flow.madhavan_richardson_roomans(change, np.ones(3000))).all()
    assert np.isnan(order_flow.hasbrouck_var(change[:30], side[:30])).all()


def test_errors_from_blocks_match_the_scatter_over_tapes(monkeypatch):
    monkeypatch.setattr("nsmm_jax.measures.classical.GIBBS_WORK", 20_000)
    tables = []
    for seed in range(25):
        random = np.random.default_rng(seed)
        time = pd.Timestamp("2024-03-04 09:30") + pd.to_timedelta(
            np.sort(random.uniform(0, 23_400, 1200)), "s"
        )
        price = 50 + np.cumsum(random.normal(0, 0.02, 1200)) + 0.03 * random.choice([-1, 1], 1200)
        trades = pd.DataFrame({"time": time, "price": price.round(2)})
        tables.append(classical_estimates(prepare(trades, tick=0.01, market="us_stocks")))
    rows = pd.concat(tables).groupby(level=0)
    for name in ("sigma", "spread"):
        ratios = (rows[f"{name}_se"].mean() / rows[name].std()).dropna().drop("hasbrouck_gibbs")
        assert len(ratios) >= 4
        assert ratios.between(0.55, 1.8).all(), ratios  # an sd from 25 tapes is good to 15%

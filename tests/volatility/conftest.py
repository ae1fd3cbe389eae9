import pytest

from nsmm_jax import volatility


@pytest.fixture(scope="session")
def truth():
    return {"sigma_nu": 0.0, "mu_h": -9.0, "phi": 0.93, "sigma_eta": 0.9, "g_0": -0.7, "h_0": -8.5}


@pytest.fixture(scope="session")
def returns(truth):
    """With missing days, alone and in a run."""
    values = volatility.simulate_leverage(truth, 400, seed=1)["return"].to_numpy().copy()
    values[[5, 40, 41, 42, 300]] = float("nan")
    values.flags.writeable = False
    return values

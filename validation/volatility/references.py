"""Every published daily reference value, and the two faults that explain the Apple report's figures."""

import sys

import jax.numpy as jnp
import pandas as pd

from nsmm_jax import volatility
from nsmm_jax.volatility import LEVERAGE, StateSpaceModel
from validation.volatility.series import APPLE_REPORT, SP500_NOTES, apple_prices, sample_returns

# The report's code moves H with the return of two days before; for the first two days that is Y_0.
WRONG_LAG = StateSpaceModel(
    initial=lambda params, noise: {
        **LEVERAGE.initial(params, noise),
        "older": jnp.exp(params["h_0"] / 2) * noise.normals[0],
    },
    step=lambda state, params, previous, noise: {
        **LEVERAGE.step(state, params, state["older"], noise),
        "older": jnp.where(jnp.isnan(previous), state["older"], previous),
    },
    log_density=LEVERAGE.log_density,
    shocks=2,
)


def references():
    """Each is a name, the reference, our value and the tolerance: rounding, or Monte Carlo error."""
    apple, sp500, dem = sample_returns().values()
    price = volatility.first_look(prices=apple_prices()).summary().loc["price"]
    for name, value in {
        "mean": 221.352705,
        "sd": 49.33242,
        "skewness": 0.512615,
        "excess_kurtosis": -0.847412,
    }.items():
        yield f"Apple price {name}", value, price[name], 1e-6

    fit = volatility.fit_garch(dem)
    for name, value in {
        "mu": -0.00619041,
        "omega": 0.0107613,
        "alpha_1": 0.153134,
        "beta_1": 0.805974,
    }.items():
        yield f"DEM/GBP {name}", value, fit.params[name], 1e-5 * abs(value)
    yield "DEM/GBP log-likelihood", -1106.60788, fit.log_likelihood, 1e-5

    fit = volatility.fit_garch(apple, mean="zero", start="first")
    for name, value in {"omega": 1.612e-5, "alpha_1": 0.1831, "beta_1": 0.7954}.items():
        yield f"Apple GARCH {name}", value, fit.params[name], 5e-4 * value
    yield "Apple GARCH, every return", 918.0805, fit.log_likelihood, 1e-4
    yield "Apple GARCH, as published", 916.0265, fit.log_densities(apple)[1:].sum(), 1e-4

    for name, returns, params, right, published in [
        ("Apple", apple, APPLE_REPORT, 936.50, 932.83),
        ("S&P 500", sp500, SP500_NOTES, -3940.75, -3954.06),
    ]:
        for label, model, value in [
            ("leverage", LEVERAGE, right),
            ("leverage, wrong lag", WRONG_LAG, published),
        ]:
            found = volatility.particle_filter(model, returns, params, particles=4000, replicates=50)
            # A published value has the error of 20 filters of 2,000 particles too, √5 times ours.
            error = found.monte_carlo_error * (6**0.5 if model is WRONG_LAG else 1)
            yield f"{name} {label}", value, found.log_likelihood, 0.005 + 4 * error

    fit = volatility.fit_leverage(apple)
    best = {"mu_h": -8.0445, "phi": 0.92336, "sigma_eta": 0.98287, "g_0": -0.7372, "h_0": -6.8745}
    for name, value in best.items():
        yield f"Apple best {name}", value, fit.params[name], 0.01 * fit.summary().loc[name, "std_error"]
    yield "Apple best log-likelihood", 937.20, fit.log_likelihood, 0.005


if __name__ == "__main__":
    table = pd.DataFrame(references(), columns=["case", "reference", "ours", "tolerance"]).set_index("case")
    table["agrees"] = (table["ours"] - table["reference"]).abs() <= table["tolerance"]
    print(table.to_string(float_format="{:.9g}".format))
    sys.exit(0 if table["agrees"].all() else 1)

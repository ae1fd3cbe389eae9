"""Series for the volatility scripts: the samples, those that ship with `arch`, and simulated ones."""

import numpy as np

from validation.common import data_folder

APPLE_REPORT = {
    "sigma_nu": 0.00029,
    "mu_h": -7.9699,
    "phi": 0.93451,
    "sigma_eta": 0.9464,
    "g_0": -0.5549,
    "h_0": -6.94795,
}
SP500_NOTES = {
    "sigma_nu": 2.4e-5,
    "mu_h": -0.010923,
    "phi": 0.987056,
    "sigma_eta": 0.941551,
    "g_0": -0.977987,
    "h_0": -0.506104,
}


def apple_prices():
    return np.loadtxt(data_folder() / "daily/aapl.csv", delimiter=",", skiprows=1, usecols=5)


def sample_returns():
    """Apple's and the S&P 500's are demeaned."""
    apple = np.diff(np.log(apple_prices()))
    return {
        "Apple": apple - apple.mean(),
        "S&P 500": np.loadtxt(data_folder() / "daily/sp500_returns.csv", skiprows=1),
        "DEM/GBP": np.loadtxt(data_folder() / "daily/dem2gbp.csv", skiprows=1),
    }


def arch_returns():
    """Percent log returns."""
    from arch.data import nasdaq, vix, wti

    prices = {
        "NASDAQ": nasdaq.load()["Adj Close"],
        "WTI": wti.load().iloc[:, 0],
        "VIX": vix.load().iloc[:, 0],
    }
    return {name: 100 * np.diff(np.log(values.dropna().to_numpy(float))) for name, values in prices.items()}


def simulated_garch(generator, days, alpha, beta, series=1, nu=1e6):
    """A column for each series, with unit variance and t errors."""
    returns = generator.standard_t(nu, (days, series)) * np.sqrt(1 - 2 / nu)
    variance = np.ones(series)
    for today in returns:
        today *= np.sqrt(variance)
        variance = 1 - alpha - beta + alpha * today**2 + beta * variance
    return returns

"""The error falls as the root of the number of trades: log RMSE has a slope of −1/2 in log trades."""

import numpy as np

import nsmm_jax as nj

DAYS = [1, 4, 16]

if __name__ == "__main__":
    summary = nj.study(200, seed=0, days=DAYS, trades_per_day=1000).summary()
    for name in ("sigma", "rho", "alpha", "beta", "gamma", "delta", "psi", "spread"):
        rows = summary.xs(name, level="quantity")
        weights = rows["rmse"] / rows["rmse_mcse"]
        line, covariance = np.polyfit(np.log(DAYS), np.log(rows["rmse"]), 1, w=weights, cov="unscaled")
        errors = ", ".join(f"{rmse:.3g}" for rmse in rows["rmse"])
        print(f"{name}: RMSE {errors}; slope {line[0]:.2f} ± {covariance[0, 0] ** 0.5:.2f}")

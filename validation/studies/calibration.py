"""Simulation-based calibration: the truth's rank in the posterior is uniform over 1,000 replicates."""

import pandas as pd
from scipy.stats import kstest

import nsmm_jax as nj

if __name__ == "__main__":
    ranks = []
    for seed in range(3):
        calibration = nj.calibrate(1000, seed)
        table = calibration.uniformity().join(calibration.summary()["coverage_90"])
        print(f"Seed {seed}. {calibration.headline()}", table.to_string(float_format="%.3g"), sep="\n")
        ranks.append(calibration.ranks)
    pooled = pd.concat(ranks).apply(lambda column: kstest(column, "uniform").pvalue)
    print("p for the 3,000 together:", pooled.round(3).to_dict())

"""Simulation-based calibration: the truth's rank in the posterior is uniform over 1,000 replicates."""

import nsmm_jax as nj

if __name__ == "__main__":
    calibration = nj.calibrate(1000, seed=0)
    table = calibration.uniformity().join(calibration.summary()["coverage_90"])
    print(calibration.headline(), table.to_string(float_format="%.3g"), sep="\n")

"""Files of earlier format versions, brought up to date in memory."""

import json

import xarray as xr


def from_version_1(file: xr.Dataset) -> xr.Dataset:
    """It kept every reading's slope in every bin, but no Pareto k̂ and no count of buys."""
    slopes = file["bin_slope"]
    file = file.rename(logit_mean="coordinate_mean", logit_covariance="coordinate_covariance").assign(
        bin_score=slopes.sel(reading="log_likelihood", drop=True).transpose("bin", "parameter"),
        total_slope=slopes.sum("bin"),
    )
    accuracy = json.loads(file.attrs["accuracy"]) | {"pareto_k": None}
    file = file.reindex(reading=[*file["reading"].values, "buy"], fill_value=0.0)
    return file.assign_attrs(accuracy=json.dumps(accuracy))

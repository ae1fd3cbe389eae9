import dataclasses
import json
import os
from pathlib import Path

import h5py
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import nsmm_jax as nj
from nsmm_jax.runtime.precision import float64
from nsmm_jax.storage.files import fingerprint
from nsmm_jax.storage.netcdf import SEAL
from nsmm_jax.storage.priors import build_prior, describe_prior
from nsmm_jax.storage.trades import frame_variables, rebuild_frame


@pytest.fixture(scope="module")
def trades():
    return nj.simulate(seed=3, days=2, trades_per_day=60).assign(symbol="NA").rename(lambda row: f"t{row}")


@pytest.fixture(scope="module")
def fit(trades):
    priors = {"sigma": dist.LogNormal(-1.0, 0.5)}
    return nj.fit(
        trades[:100], "nsmm", priors=priors, fixed={"mu": 0.1}, clustering="frequencies", tolerance=0.3
    )


@pytest.fixture(scope="module")
def saved(fit, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "fit.nc"
    fit.save(path)
    return path


def test_a_loaded_fit_gives_what_the_saved_one_gave(fit, saved, trades):
    loaded = nj.load(saved)
    for table in ("summary", "values", "running", "spreads", "fractions", "draws"):
        pd.testing.assert_frame_equal(getattr(loaded, table)(), getattr(fit, table)(), check_exact=True)
    pd.testing.assert_frame_equal(loaded.live().update(trades[100:]), fit.live().update(trades[100:]))
    assert (loaded.to_dict(), loaded.tape.market) == (fit.to_dict(), fit.tape.market)


def test_xarray_opens_it_with_the_settings_and_the_fingerprint(fit, saved, trades):
    file = xr.load_dataset(saved)
    settings = json.loads(file.attrs["settings"])
    assert file["summary"].sel(estimate="sigma", statistic="mean") == fit.params["sigma"]
    assert np.array_equal(file["trade_time"], trades["time"][:100])
    assert (file.attrs["format_version"], settings["tolerance"], settings["fixed"]["mu"]) == (2, 0.3, 0.1)
    assert settings["priors"]["sigma"] == {"family": "LogNormal", "arguments": {"loc": -1.0, "scale": 0.5}}
    assert file.attrs["input_fingerprint"] == fingerprint(trades[:100]) != fingerprint(trades[1:101])


def test_a_copy_that_xarray_laid_out_anew_still_loads(fit, saved, tmp_path):
    xr.load_dataset(saved, decode_cf=False).drop_encoding().to_netcdf(tmp_path / "copy.nc", engine="h5netcdf")
    assert nj.load(tmp_path / "copy.nc").params == fit.params


class Triangle(dist.Distribution):
    support = dist.constraints.unit_interval

    def log_prob(self, value):
        return np.log(2 * value)


@pytest.mark.parametrize(
    ("make", "by_name"),
    [
        (lambda: dist.Beta(2.0, 5.0), True),
        (lambda: dist.HalfCauchy(0.3), True),
        (lambda: dist.TruncatedNormal(0.3, 0.1, low=0.05, high=0.95), True),
        (
            lambda: dist.MixtureSameFamily(
                dist.Categorical(np.array([0.4, 0.6])), dist.Normal(np.array([0.2, 0.6]), 0.1)
            ),
            True,
        ),
        (
            lambda: dist.TransformedDistribution(dist.Normal(0.0, 1.0), dist.transforms.SigmoidTransform()),
            False,
        ),
        (Triangle, False),
    ],
)
@float64
def test_any_prior_comes_back_with_its_density(make, by_name):
    prior, table, between = make(), np.linspace(0.06, 0.94, 2001), np.linspace(0.1, 0.9, 7) + 2e-4
    description = json.loads(json.dumps(describe_prior(prior, table)))
    assert ("family" in description) == by_name
    # Linear interpolation is off by at most h² |f''| / 8, and |f''| < 400 here.
    error = 1e-12 if by_name else np.diff(table)[0] ** 2 * 50
    assert np.allclose(
        build_prior(description).log_prob(between), prior.log_prob(between), rtol=0, atol=error
    )


def test_only_a_distribution_is_built_from_a_file():
    with pytest.raises(TypeError):
        build_prior({"family": "kl_divergence", "arguments": {}})


def test_columns_and_labels_of_every_kind_come_back(fit, tmp_path):
    count = len(fit.tape)
    frame = fit.tape.frame.assign(
        **{
            "odd/name ü": np.arange(count, dtype=np.uint8),
            "flag": np.arange(count) % 2 == 0,
            "gaps": pd.array([None, *range(count - 1)], "Int64"),
            "venue": pd.Categorical(["N", None, "P", "Q"] * (count // 4)),
            "zoned": fit.tape.frame["time"].dt.tz_localize("Asia/Tokyo").shift(),
            "wait": fit.tape.frame["time"].diff(),
            "blank": None,
        }
    ).set_index(["time", "symbol"], drop=False)
    dataclasses.replace(fit, tape=dataclasses.replace(fit.tape, frame=frame)).save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(nj.load(tmp_path / "fit.nc").tape.frame, frame)


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), min_size=1, max_size=5))
def test_any_text_comes_back(texts):
    frame = pd.DataFrame({texts[0]: texts}, texts)
    variables, layout = frame_variables(frame)
    pd.testing.assert_frame_equal(rebuild_frame(xr.Dataset(variables), json.loads(json.dumps(layout))), frame)


def test_damage_is_refused(saved, tmp_path):
    whole, path = saved.read_bytes(), tmp_path / "fit.nc"
    with h5py.File(saved) as file:
        inside = file["mean"].id.get_offset()
    flipped = whole[:inside] + bytes([whole[inside] ^ 1]) + whole[inside + 1 :]
    heap = whole.index(b"GCOL") + 16  # HDF5 itself never returns from zeros here
    zeroed, unsealed = whole[:heap] + bytes(64) + whole[heap + 64 :], flipped[: flipped.rindex(SEAL)]
    for content in (b"", b"time,price\n", whole[: len(whole) // 2], whole[:-1], flipped, zeroed, unsealed):
        path.write_bytes(content)
        with pytest.raises(nj.InputError, match="damaged"):
            nj.load(path)


def test_a_newer_a_foreign_and_a_missing_file_are_told_apart(saved, tmp_path):
    with pytest.raises(nj.InputError, match="no file"):
        nj.load(tmp_path / "fit.nc")
    (tmp_path / "fit.nc").write_bytes(saved.read_bytes())
    with h5py.File(tmp_path / "fit.nc", "r+") as file:
        file.attrs["format_version"] = 3
    with pytest.raises(nj.InputError, match=r"newer.*Upgrade"):
        nj.load(tmp_path / "fit.nc")
    xr.Dataset({"x": ("y", [1.0])}).to_netcdf(tmp_path / "other.nc", engine="h5netcdf")
    with pytest.raises(nj.InputError, match="not a saved fit"):
        nj.load(tmp_path / "other.nc")


def test_a_failed_save_leaves_the_old_file_and_nothing_else(fit, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError("No space left on device")

    (tmp_path / "fit.nc").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        fit.save(tmp_path / "fit.nc")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
    for path, message in [(tmp_path, "is a folder"), (tmp_path / "no/fit.nc", "no folder")]:
        with pytest.raises(nj.InputError, match=message):
            fit.save(path)


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parent / "saved").glob("*.nc")), ids=lambda path: path.name
)
def test_files_of_every_released_version_open_whole(path):
    fit, file = nj.load(path), xr.load_dataset(path)
    saved = file["summary"].to_pandas()
    np.testing.assert_allclose(fit.summary().loc[saved.index], saved, rtol=1e-9)
    assert fingerprint(fit.tape.frame) == file.attrs["input_fingerprint"]
    assert fit.values()["spread"].mean() == pytest.approx(fit.summary().loc["spread", "mean"], rel=0.02)

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest

import nsmm_jax as nj
from nsmm_jax import cli
from nsmm_jax.experiments.panel.job import Job

QUICK = {"model": "nsmm", "clustering": "frequencies", "tolerance": 0.5}


class Counting(ThreadPoolExecutor):
    """Counts its jobs, and stops the run as Ctrl-C would when given more than `most`."""

    def __init__(self, most=np.inf):
        super().__init__(1)
        self.jobs, self.most = 0, most

    def submit(self, *call):
        self.jobs += 1
        if self.jobs > self.most:
            raise KeyboardInterrupt
        future = super().submit(*call)
        future.result()
        return future


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    first, second, third = (nj.simulate(seed, 1, 300) for seed in range(3))
    pd.concat([first.assign(symbol="NA"), second.assign(symbol="=B")]).to_csv(
        folder / "both.csv", index=False
    )
    third.drop(columns="size").to_csv(folder / "C_1999-07.csv.gz", index=False)
    first[:1].to_csv(folder / "lone.csv", index=False)
    (folder / "junk.csv").write_text("junk")
    return folder


@pytest.fixture(scope="module")
def finished(files, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    return nj.fit_panel(files, out, **QUICK), out


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished[1], tmp_path / "out")


def assert_same(panel, other):
    pd.testing.assert_frame_equal(panel, other, check_exact=True)


def test_each_row_is_that_of_a_fit_or_has_its_error(files, finished):
    panel = finished[0].set_index("symbol")
    assert list(panel.index) == ["C", "=B", "NA", "junk", "lone"]
    assert list(panel["error"].isna()) == [True, True, True, False, False]
    assert "no known layout" in panel.at["junk", "error"]
    assert "only one trade" in panel.at["lone", "error"]
    fit, row = nj.fit(nj.read_trades(files / "both.csv", symbol="NA"), **QUICK), panel.loc["NA"]
    assert list(row[["sigma", "sigma_sd", "sigma_robust_sd"]]) == list(fit.summary().loc["sigma"][:3])
    assert row["fraction[1/4]"] == fit.fractions().at["1/4", "frequency"]
    assert row["spread[100 < size ≤ 500]"] == fit.spreads().at["100 < size ≤ 500", "spread"]
    assert row["spread_weighted"] == pytest.approx(fit.spreads().at["all", "spread"], rel=1e-12)
    assert np.isnan(panel.at["C", "spread_weighted"])


def test_the_csv_holds_the_rows_and_no_formula(finished):
    panel, out = finished
    written = pd.read_csv(out / "panel.csv", dtype=str, keep_default_na=False)[:3]
    assert list(written["symbol"]) == ["C", "'=B", "NA"]
    assert list(map(float, written["sigma"])) == list(panel["sigma"][:3])


def test_a_stopped_run_resumes_to_the_same_panel(files, finished, tmp_path):
    with Counting(most=2) as stopped, pytest.raises(KeyboardInterrupt):
        nj.fit_panel(files, tmp_path, executor=stopped, **QUICK)
    assert len(list(tmp_path.glob("jobs/*"))) == 2
    resumed = nj.fit_panel(files, tmp_path, **QUICK)
    assert resumed.attrs == {"fitted": 1, "reused": 2}
    assert_same(resumed, finished[0])


def test_only_changed_trades_and_damaged_results_are_redone(files, out, tmp_path):
    copy = shutil.copytree(files, tmp_path / "moved")
    assert nj.fit_panel(copy, out, **QUICK).attrs == {"fitted": 0, "reused": 3}
    before, text = (copy / "both.csv").stat(), (copy / "both.csv").read_text()
    (copy / "both.csv").write_text(text.replace(",45.0,", ",45.5,", 1))
    os.utime(copy / "both.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert nj.fit_panel(copy, out, **QUICK).attrs == {"fitted": 1, "reused": 2}
    for record in out.glob("jobs/*"):
        record.write_bytes(record.read_bytes()[:50])
    assert nj.fit_panel(copy, out, symbols="C", **QUICK).attrs == {"fitted": 1, "reused": 0}


def test_every_setting_is_in_the_key_and_a_default_spelt_out_is_not():
    changes = [
        *({}, {"model": "nsmm"}, {"tick": 0.01}, {"hierarchy": (4, 2)}, {"clustering": (0.1, 0.1)}),
        *({"fixed": {"mu": 0}}, {"join_days": True}, {"tolerance": 0.2}),
        *({"priors": {"sigma": dist.HalfNormal(scale)}} for scale in (1.0, 2.0)),
    ]
    settings = [Job(change, (100,), False).settings() for change in changes]
    assert len({*settings, Job({}, (200,), False).settings()}) == len(changes) + 1
    assert Job({"tolerance": 0.1}, [100.0], True).settings() == settings[0]


def test_changed_settings_are_redone_and_whole_fits_can_be_kept(files, out):
    panel = nj.fit_panel(files, out, symbols=["C", "ZZZ"], market="09:00-17:00", save_fits=True, **QUICK)
    assert panel.attrs == {"fitted": 1, "reused": 0}
    assert panel["error"].iloc[-1] == "No file has trades of ZZZ."
    assert nj.load(panel["fit"][0]).params["sigma"] == panel["sigma"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "none"}, "no model"),
        ({"tolerance": 5}, "tolerance"),
        ({"tik": 0.01}, "Unknown option 'tik'"),
        ({"buckets": (5, 1)}, "rising order"),
        ({"period": "fortnight"}, "period must be"),
        ({"names": "{stock}"}, "names must be"),
        ({"symbols": ["ZZZ"], "paths": "both.csv"}, "none of those symbols"),
        ({"workers": 0}, "workers"),
        ({"executor": "tcp"}, "Executor"),
        ({"save_fits": True}, "Give out"),
        ({"paths": "none*.csv"}, "No file matches"),
    ],
)
def test_bad_settings_are_refused_before_any_fit(files, options, message):
    with pytest.raises(nj.InputError, match=message):
        nj.fit_panel(**options | {"paths": files / options.get("paths", "")})


def test_the_command_writes_tables_and_a_report_from_a_dask_cluster(files, finished, tmp_path, capsys):
    distributed = pytest.importorskip("distributed")
    (tmp_path / "out/tables").mkdir(parents=True)
    (tmp_path / "out/tables/table_7.md").write_text("from an earlier run")
    options = [f"--{name}={setting}" for name, setting in QUICK.items()]
    where = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "local_directory": tmp_path}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **where) as cluster:
        outputs = ["--out", str(tmp_path / "out"), "--report", str(tmp_path / "out/panel.html")]
        assert (
            cli.main(
                ["panel", str(files), "--scheduler", cluster.scheduler_address, "--json", *outputs, *options]
            )
            == 0
        )
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) == 4
    printed = json.loads(capsys.readouterr().out)
    assert (printed["fitted"], printed["rows"][0]["error"]) == (3, None)
    assert (tmp_path / "out/panel.csv").read_bytes() == (finished[1] / "panel.csv").read_bytes()
    assert len(list(tmp_path.glob("out/tables/table_*"))) == 18
    assert "Table 6. Parameter estimates for NA" in (tmp_path / "out/panel.html").read_text()

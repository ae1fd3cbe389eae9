import contextlib
import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings

import nsmm_jax
from nsmm_jax import cli
from nsmm_jax.runtime import precision

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _leave_the_users_cache_alone(monkeypatch):
    monkeypatch.setattr(nsmm_jax, "keep_compiled_code", lambda: None)


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Run `nsmm` in an empty folder: its status and what it printed."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: (cli.main([str(word) for word in words]), capsys.readouterr())


@pytest.fixture
def accelerator():
    """A context in which work is batched for a GPU. Without one, the CPU stands in."""

    @contextlib.contextmanager
    def stand_in():
        before = precision._accelerator.set(jax.devices()[0])
        yield
        precision._accelerator.reset(before)

    return stand_in if jax.default_backend() == "cpu" else lambda: jax.default_device(jax.devices()[0])


@pytest.fixture(scope="session")
def real_data():
    """The folder of third-party sample data, which the project cannot ship."""
    if "NSMM_DATA" not in os.environ:
        pytest.skip("set NSMM_DATA to the folder of sample data")
    return Path(os.environ["NSMM_DATA"])

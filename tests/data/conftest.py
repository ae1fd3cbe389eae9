import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture(scope="session")
def make_tape():
    def make_tape(
        per_day=300, days=2, start="2019-05-13", hours=(9.5, 16), price=45.0, tick=0.01, step=1.0, seed=0
    ):
        """A random walk of about `step` ticks a trade, on business days."""
        rng = np.random.default_rng(seed)
        seconds = np.sort(rng.uniform(*np.multiply(hours, 3_600), (days, per_day))).ravel()
        time = pd.bdate_range(start, periods=days).repeat(per_day) + pd.to_timedelta(
            seconds.round(3), unit="s"
        ).round("ms")
        ticks = np.rint(price / tick + np.cumsum(rng.normal(0, step, len(time))))
        size = 100 * rng.integers(1, 30, len(time))
        return pd.DataFrame({"time": time.as_unit("ns"), "price": (ticks * tick).round(10), "size": size})

    return make_tape

import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of third-party sample data, which the project cannot ship."""
    if "NSMM_DATA" not in os.environ:
        pytest.skip("set NSMM_DATA to the folder of sample data")
    return Path(os.environ["NSMM_DATA"])

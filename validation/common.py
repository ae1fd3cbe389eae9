"""What the validation scripts share: the sample data and a stopwatch."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path


def data_folder() -> Path:
    """The third-party sample data. Without it the script is skipped."""
    if "NSMM_DATA" not in os.environ:
        print("Skipped: set NSMM_DATA to the folder of sample data.")
        sys.exit(0)
    return Path(os.environ["NSMM_DATA"])


def seconds(call: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of several timings. Call once beforehand for a warm figure."""
    timings = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        timings.append(time.perf_counter() - start)
    return min(timings)

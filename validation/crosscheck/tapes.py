"""The sample tapes that the cross-check's scripts read."""

import os
import sys
from pathlib import Path


def sample_file(name):
    if "NSMM_DATA" not in os.environ:
        print("Skipped: set NSMM_DATA to the folder of sample data.")
        sys.exit(0)
    return Path(os.environ["NSMM_DATA"]) / "trades" / f"{name}.csv.gz"

"""`nsmm crosscheck FILE` in a new process with nothing compiled. Name some tapes, or none for all."""

import json
import os
import subprocess
import sys
import time

from validation.common import data_folder

TAPES = ["etr_2019", "ibm_1990", "ibm_1999", "ibm_2013", "bac_2013", "amzn_2012"]
COMMAND = [
    sys.executable,
    "-c",
    "import sys, nsmm_jax.cli as cli; sys.exit(cli.main())",
    "crosscheck",
    "--json",
]

if __name__ == "__main__":
    for name in sys.argv[1:] or TAPES:
        cold, before, start = (
            os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "false"},
            os.times(),
            time.perf_counter(),
        )
        printed = subprocess.run(
            [*COMMAND, data_folder() / "trades" / f"{name}.csv.gz"],
            stdout=subprocess.PIPE,
            env=cold,
            check=True,
        )
        cpu, seconds = sum(os.times()[2:4]) - sum(before[2:4]), time.perf_counter() - start
        print(
            f"{name}: {json.loads(printed.stdout)['verdict']}; {seconds:.0f} s, {cpu:.0f} CPU s", flush=True
        )

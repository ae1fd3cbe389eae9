"""How often a before/after difference is significant at 5% when nothing changed."""

import sys
import tempfile
from pathlib import Path

import nsmm_jax as nj
from nsmm_jax.experiments.panel.differences import differences
from validation.panel.tapes import write_tapes

pairs = int(sys.argv[1]) if sys.argv[1:] else 200
with tempfile.TemporaryDirectory() as scratch:
    panel = nj.fit_panel(write_tapes(Path(scratch, "files"), pairs, 2, 5), model="nsmm")
for errors in ("robust", "plain"):
    by_measure = differences(panel, errors=errors).groupby("measure", sort=False)
    print(f"{errors} errors, {pairs} pairs of simulated weeks")
    print(by_measure.agg(sd_of_z=("z", "std"), significant=("p", lambda p: (p < 0.05).mean())).round(3))

"""Do the filter and the path sampler agree on each example? 200 trades. Name classes to run only those."""

import sys

import nsmm_jax as nj
from validation.own_models.examples import TRUTHS

for model, truth in TRUTHS.items():
    if model.__name__ in (sys.argv[1:] or [model.__name__]):
        check = nj.crosscheck(nj.simulate(0, days=1, model=model(), **truth)[:200], model(), seed=0)
        print(f"{model.__name__}: agrees = {check.agrees}")
        print(check.table.to_string(float_format="{:.3g}".format), flush=True)

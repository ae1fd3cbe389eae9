"""Does each example recover its parameters? 60 tapes of 3,000 trades. Name classes to run only those."""

import sys

import nsmm_jax as nj
from validation.own_models.examples import TRUTHS

for model, truth in TRUTHS.items():
    if model.__name__ in (sys.argv[1:] or [model.__name__]):
        summary = nj.study(60, seed=0, model=model(), days=2, **truth).summary()
        print(model.__name__, summary.to_string(float_format="{:.3g}".format), sep="\n", flush=True)

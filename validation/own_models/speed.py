"""Seconds of all cores together to fit each example to 30,000 trades: the first time, and the best of 3."""

import time

import nsmm_jax as nj
from validation.own_models.examples import TRUTHS

for model, truth in TRUTHS.items():
    trades, seconds = nj.simulate(0, days=20, model=model(), **truth), []
    for _ in range(4):
        start = time.process_time()
        nj.fit(trades, model()).summary()
        seconds.append(time.process_time() - start)
    print(f"{model.__name__:10} cold {seconds[0]:5.1f}  warm {min(seconds[1:]):5.2f}", flush=True)

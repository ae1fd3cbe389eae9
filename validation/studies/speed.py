"""A study's time for each replicate, against a loop of warm `fit` calls on the same tapes."""

import nsmm_jax as nj
from validation.common import seconds

DESIGN = {"days": 1, "trades_per_day": 1000}
REPLICATES, LOOPED = 48, 16

if __name__ == "__main__":
    seeds = nj.study(LOOPED, **DESIGN).replicates["seed"]
    tapes = [nj.simulate(seed, **DESIGN) for seed in seeds]

    def loop():
        return [nj.fit(tape, "nsmm").summary() for tape in tapes]

    loop()
    looped = seconds(loop, 2) / LOOPED
    batched = seconds(lambda: nj.study(REPLICATES, **DESIGN).summary(), 2) / REPLICATES
    print(f"fit, on tapes already simulated: {1000 * looped:.0f} ms a replicate")
    print(
        f"study, with simulation: {1000 * batched:.0f} ms a replicate, {looped / batched:.1f} times as fast"
    )

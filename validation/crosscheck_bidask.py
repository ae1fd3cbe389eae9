"""The cross-check of the bid-ask model, on 200 trades from each model."""

import time

import nsmm_jax as nj

if __name__ == "__main__":
    for source in ("bidask", "nsmm"):
        trades, start = nj.simulate(seed=0, days=1, tick=0.01, model=source)[:200], time.process_time()
        check = nj.crosscheck(trades, model="bidask", seed=0)
        print(f"Trades from {source}: {time.process_time() - start:.0f} CPU seconds", flush=True)
        print(check.windows.to_string(), flush=True)

"""The cross-check of the bid-ask model, on 200 trades from each model and from a real tape."""

import time

import nsmm_jax as nj
from validation.common import data_folder


def tapes():
    for model in ("bidask", "nsmm"):
        yield model, nj.simulate(seed=0, days=1, tick=0.01, model=model)
    yield "bac_2013", nj.read_trades(data_folder() / "trades" / "bac_2013.csv.gz")


if __name__ == "__main__":
    for source, trades in tapes():
        start = time.process_time()
        check = nj.crosscheck(trades[:200], model="bidask", seed=0)
        print(f"Trades from {source}: {time.process_time() - start:.0f} CPU seconds")
        print(check.windows.to_string(), flush=True)

"""HAR on the days' variances beside GARCH and the leverage model, a day ahead and out of sample."""

import os
from pathlib import Path

import nsmm_jax as nj
from validation.intraday.market import simulate

# A half-life of 15 days, so that there is something to forecast.
tapes = {"simulated, 500 days": simulate(0, trades=300, days=500, half_life=15 * 390)[0]}
if "NSMM_DATA" in os.environ:
    tapes["ibm_1990"] = nj.read_trades(Path(os.environ["NSMM_DATA"]) / "trades" / "ibm_1990.csv.gz")
for name, trades in tapes.items():
    analysis = nj.volatility.analyse_trades(nj.fit(trades, prices_only=True))
    print(name, analysis.headline(), analysis.out_of_sample().round(3).to_string(), "", sep="\n")

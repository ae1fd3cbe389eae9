"""Every public call and command, small and large: cold and warm seconds, and peak memory.

Each case runs in a process of its own. Give words to run only the cases that have one of them.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import nsmm_jax as nj
from validation.common import seconds

SEED = int(os.environ.get("SEED", 2718))
LEVERAGE = {"sigma_nu": 0.0, "mu_h": -9.0, "phi": 0.96, "sigma_eta": 0.8, "g_0": -0.5, "h_0": -9.0}
TAPES = {
    "200": {"days": 1, "trades_per_day": 200},
    "30,000": {"days": 10, "trades_per_day": 3000, "price": 70.0, "sigma": 0.4},
    "300,000": {"days": 40, "trades_per_day": 7500, "price": 90.0, "tick": 1 / 8, "sigma": 0.5},
    "$2, 30,000": {"days": 30, "trades_per_day": 1000, "price": 2.0, "tick": 0.01, "sigma": 0.9},
    "$2,000, 30,000": {"days": 2, "trades_per_day": 15_000, "price": 2000.0, "tick": 0.01, "rho": 0.9},
    "bid-ask, 200": {"model": "bidask", "days": 1, "trades_per_day": 200, "price": 15.0, "tick": 0.01},
    "bid-ask, 30,000": {"model": "bidask", "days": 3, "trades_per_day": 10_000, "price": 60.0, "tick": 0.01},
    "book, 200": {"model": "book", "days": 1, "trades_per_day": 200, "price": 15.0, "tick": 0.01},
    "book, 30,000": {"model": "book", "days": 3, "trades_per_day": 10_000, "price": 60.0, "tick": 0.01},
    "book, 300,000": {"model": "book", "days": 15, "trades_per_day": 20_000, "price": 90.0, "tick": 0.01},
}
Case = Callable[[], Callable[[], Any]]  # sets up, and returns what to time


def tape(name: str) -> Any:
    return nj.simulate(SEED, **TAPES[name])[["time", "price", "size"]]


def fitted(trades: Any, model: str = "auto") -> Any:
    """With its summary, for which the default model reads every trade."""
    return nj.fit(trades, model).summary()


def returns(days: int) -> Any:
    return nj.volatility.simulate_leverage(LEVERAGE, days=days, seed=SEED)["return"]


def quotes(ticks: int) -> Any:
    from nsmm_jax.decomposition import simulate_quotes

    return simulate_quotes(ticks, seed=SEED)[["time", "bid", "ask"]]


def written(table: Any, name: str = "table.csv") -> str:
    table.to_csv(name, index=False)
    return name


def on(make: Callable[[], Any], call: Callable[[Any], Any]) -> Case:
    return lambda: partial(call, make())


def on_fit(name: str, call: Callable[[Any], Any]) -> Case:
    """A copy of the fit each time, since a fit keeps its values."""
    import dataclasses

    return on(lambda: nj.fit(tape(name)), lambda fit: call(dataclasses.replace(fit)))


def pure(name: str) -> Callable[[], Any]:
    import jax

    jax.config.update("jax_enable_x64", True)
    gradient, arrays = jax.value_and_grad(nj.log_likelihood), nj.arrays(tape(name))
    return lambda: jax.block_until_ready(gradient({"sigma": 0.4, "rho": 0.2}, arrays))


def command(*words: Any) -> Case:
    """Cold is with no compiled code on disk. Callables among `words` make the input files."""

    def set_up() -> Callable[[], Any]:
        line = [
            Path(sys.executable).with_name("nsmm"),
            *(word() if callable(word) else word for word in words),
        ]
        own_cache = os.environ | {"JAX_COMPILATION_CACHE_DIR": "compiled"}
        return partial(subprocess.run, line, env=own_cache, check=True, capture_output=True)

    return set_up


def daily_file() -> str:
    import numpy as np
    import pandas as pd

    return written(
        pd.DataFrame({"Date": pd.bdate_range("2015", periods=500), "Close": np.exp(returns(500).cumsum())})
    )


def cases() -> dict[str, Case]:
    found: dict[str, Case] = {}
    for name, design in TAPES.items():
        model = design.get("model", "nsmm")
        found[f"fit {model}, {name}"] = on(partial(tape, name), partial(fitted, model=model))
    for name in ("book, 200", "book, 30,000", "book, 300,000"):
        found |= {
            f"simulate, {name}": lambda name=name: partial(tape, name),
            f"read_trades, {name}": on(lambda name=name: written(tape(name)), nj.read_trades),
            f"values, {name}": on_fit(name, lambda fit: fit.values()),
            f"running, {name}": on_fit(name, lambda fit: fit.running()),
            f"live, {name}": on_fit(name, lambda fit: fit.live().update(fit.tape.frame[-1:])),
            f"save and load, {name}": on_fit(name, lambda fit: (fit.save("fit.nc"), nj.load("fit.nc"))),
            f"write_report, {name}": on_fit(name, partial(nj.write_report, path="fit.html")),
            f"check_model, {name}": on_fit(name, nj.check_model),
            f"volatility, {name}": on_fit(name, lambda fit: fit.volatility()),
            f"impact, {name}": on_fit(name, lambda fit: fit.impact()),
            f"causal volatility, {name}": on_fit(name, lambda fit: fit.volatility(causal=True)),
            f"fit.simulate, {name}": on_fit(name, lambda fit: fit.simulate()),
            f"to_arviz, {name}": on_fit(name, lambda fit: fit.to_arviz()),
            f"compare, {name}": on(partial(tape, name), nj.compare),
        }
    for name in ("200", "30,000"):
        found[f"log_likelihood gradient, {name}"] = partial(pure, name)
    for days in (300, 3000):
        for call in ("fit_garch", "fit_leverage", "analyse"):
            found[f"{call}, {days} days"] = on(
                partial(returns, days), lambda r, c=call: getattr(nj.volatility, c)(r)
            )
        found[f"iterated_filter, {days} days"] = on(
            partial(returns, days), lambda r: nj.volatility.iterated_filter(r, LEVERAGE, iterations=10)
        )
    for ticks in (2000, 1_000_000):
        found[f"decompose, {ticks:,} ticks"] = on(partial(quotes, ticks), nj.decompose)
    found |= {
        "pool, 15 days": on(partial(tape, "book, 300,000"), nj.pool),
        "pool, 200 thin days": on(partial(nj.simulate, SEED, 200, 100), nj.pool),
        "analyse_trades, 100 days": on(
            lambda: nj.fit(nj.simulate(SEED, 100, 300)), nj.volatility.analyse_trades
        ),
        "crosscheck, 200": on(partial(tape, "200"), nj.crosscheck),
        "study, 100 of 1,000": lambda: partial(
            nj.study, replicates=100, seed=SEED, days=1, trades_per_day=1000
        ),
        "fit_panel, 10 days": on(lambda: written(tape("30,000")), partial(nj.fit_panel, period="day")),
    }
    small, large = (lambda name=name: written(tape(name)) for name in ("book, 200", "book, 30,000"))
    found |= {
        "nsmm --help": command("--help"),
        "nsmm demo": command("demo"),
        "nsmm simulate": command("simulate", "out.csv", "--overwrite"),
        "nsmm fit, 200": command("fit", small),
        "nsmm fit, 30,000": command("fit", large),
        "nsmm fit --report, 30,000": command("fit", large, "--report=fit.html"),
        "nsmm pool, 3 days": command("pool", large),
        "nsmm check, 30,000": command("check", large),
        "nsmm compare, 30,000": command("compare", large),
        "nsmm crosscheck, 200": command("crosscheck", small),
        "nsmm study, 100 of 1,000": command("study", "--replicates=100", "--days=1", "--trades-per-day=1000"),
        "nsmm panel, 3 days": command("panel", large, "--period=day"),
        "nsmm volatility, 500 days": command("volatility", daily_file),
        "nsmm decompose, 100,000 ticks": command("decompose", lambda: written(quotes(100_000))),
    }
    if folder := os.environ.get("NSMM_DATA"):
        files = sorted(Path(folder).resolve().glob("trades/*"))
        found |= {f"fit auto, {file.name}": on(partial(nj.read_trades, file), fitted) for file in files}
        found["nsmm fit nsmm, ibm_1999"] = command(
            "fit", Path(folder, "trades/ibm_1999.csv.gz").resolve(), "--model=nsmm"
        )
    return found


def measure(case: Case) -> list[float]:
    call = case()
    cold, warm = seconds(call, 1), seconds(call, 1)
    peaks = (resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return [cold, warm, max(peaks) / 2**20]


if __name__ == "__main__" and sys.argv[1:2] == ["--case"]:
    print(json.dumps(measure(cases()[sys.argv[2]])))
elif __name__ == "__main__":
    uncached = {name: text for name, text in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
    uncached["PYTHONPATH"] = str(Path(__file__).resolve().parents[1])
    started = time.perf_counter()
    print("| Case | Cold, s | Warm, s | Peak, GB |\n|---|---|---|---|")
    for name in cases():
        if any(word in name for word in sys.argv[1:] or [""]):
            with tempfile.TemporaryDirectory() as scratch:
                line = [sys.executable, "-m", __spec__.name, "--case", name]
                done = subprocess.run(line, cwd=scratch, env=uncached, capture_output=True, text=True)
            figures = (
                " | ".join(f"{x:.2f}" for x in json.loads(done.stdout))
                if not done.returncode
                else done.stderr
            )
            print(f"| {name} | {figures} |", flush=True)
    print(f"In all: {time.perf_counter() - started:.0f} s")

"""Simulate a month of trades, fit it, and show the estimates beside the truth."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from nsmm_jax.cli.options import add_design_arguments, design_options

if TYPE_CHECKING:
    from nsmm_jax.runtime.display import Result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_design_arguments(parser)


def run(args: argparse.Namespace) -> Result:
    import pandas as pd

    from nsmm_jax.cli.printout import Printout
    from nsmm_jax.fitting.clustering import clustering_measures
    from nsmm_jax.fitting.fit import fit
    from nsmm_jax.models.simulation import simulate

    trades = simulate(**design_options(args))
    result = fit(trades, args.model or "nsmm", tick=args.tick, hierarchy=args.hierarchy, prices_only=True)
    truth, spread = trades.attrs["truth"], 2 * (trades["price"] - trades["value"]).abs().mean()
    weights = [truth[name] for name in result.model.clustering_names]
    truth |= {name: loading @ weights for name, loading in clustering_measures(result.model).items()}
    summary = result.tables()["summary"]
    summary.insert(0, "truth", pd.Series(truth | {"spread": spread, "spread_plugin": spread}))
    note = "The trades are simulated. spread_plugin, the paper's estimate, is too low by construction."
    return Printout.of(result, {"summary": summary}, note)

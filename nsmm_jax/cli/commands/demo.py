"""Simulate a month of trades, fit it, and show the estimates beside the truth."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from nsmm_jax.cli.options import add_design_arguments, design_options

if TYPE_CHECKING:
    from nsmm_jax.runtime.display import Result

OF_ANY_MODEL = ("seed", "days", "trades_per_day", "price", "tick", "sigma")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_design_arguments(parser, "book (default), nsmm or bidask")


def run(args: argparse.Namespace) -> Result:
    import pandas as pd

    from nsmm_jax.cli.printout import Printout
    from nsmm_jax.fitting.clustering import clustering_measures
    from nsmm_jax.fitting.fit import fit
    from nsmm_jax.models.book.parameters import OF_PRICES
    from nsmm_jax.models.simulation import simulate

    design = design_options(args)
    # An option such as --rho asks for the NSMM.
    model = design.setdefault("model", "book" if {*design} <= {*OF_ANY_MODEL, *OF_PRICES} else "nsmm")
    trades = simulate(**design)
    result = fit(trades, model, tick=args.tick, hierarchy=args.hierarchy, prices_only=True)
    truth, spread = trades.attrs["truth"], 2 * (trades["price"] - trades["value"]).abs().mean()
    weights = [truth[name] for name in result.model.clustering_names]
    truth |= {name: loading @ weights for name, loading in clustering_measures(result.model).items()}
    tables = result.tables()
    tables["summary"].insert(0, "truth", pd.Series(truth | {"spread": spread, "spread_plugin": spread}))
    in_everyday_units = [spread, 1e4 * spread / trades["price"].mean(), 100 * truth["sigma"]]
    tables["answer"].insert(0, "truth", in_everyday_units)
    return Printout.of(
        result,
        tables,
        "The trades are simulated, and the fit saw no sides and no quotes.",
        "spread_plugin, the paper's estimate, is too low by construction.",
    )

"""Fit days or symbols together, so that thin ones borrow strength from the rest."""

from __future__ import annotations

import argparse
from collections.abc import Hashable
from typing import TYPE_CHECKING

from nsmm_jax.cli.options import add_fit_arguments, fit_options
from nsmm_jax.cli.paths import Output, figure_path
from nsmm_jax.cli.reading import add_reading_arguments, cleaning_line, read, reading_options
from nsmm_jax.runtime.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from nsmm_jax.runtime.display import Result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("pooling").add_argument
    add("--by", choices=["day", "symbol"], default="day", help="one symbol's days (default), or symbols")
    add("--table", type=Output, metavar="CSV", help="write a row for each day or symbol")
    add("--figure", type=figure_path, metavar="PNG", help="draw the estimates, alone and pooled")
    add_fit_arguments(parser)
    add_reading_arguments(parser, "trades")


def run(args: argparse.Namespace) -> Result:
    from nsmm_jax.cli.printout import Printout
    from nsmm_jax.experiments.panel.frame import spreadsheet_csv
    from nsmm_jax.experiments.pooling.run import pool

    if args.by == "day":
        trades = read(args, "trades")
        pooled, notes = pool(trades, by="day", **fit_options(args)), [cleaning_line(trades)]
    else:
        pooled, notes = pool(by_symbol(args), **fit_options(args)), []
    if args.table:
        with open(args.table, "w", encoding="utf-8", newline="") as file:
            file.write(spreadsheet_csv(pooled.table))
    if args.figure:
        from nsmm_jax.report.figures.pooling import plot_pooling

        plot_pooling(pooled).savefig(args.figure)
    return Printout.of(pooled, {}, *notes)


def by_symbol(args: argparse.Namespace) -> dict[Hashable, pd.DataFrame]:
    """Symbols are named as in a panel: by a file's column, or else by the file's name."""
    import pandas as pd

    from nsmm_jax.experiments.panel.inputs import Inputs, input_files

    parts: dict[str, list[pd.DataFrame]] = {}
    for cell in Inputs(None, None, None, reading_options(args)).cells(input_files(args.files, None)):
        if cell.error:
            raise InputError(f"{cell.symbol}: {cell.error}")
        parts.setdefault(cell.symbol, []).append(cell.trades)
    return {symbol: pd.concat(frames, ignore_index=True) for symbol, frames in parts.items()}

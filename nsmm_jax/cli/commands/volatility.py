"""Compare GARCH with latent-volatility models on daily prices or returns, and with HAR on trades."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
from typing import TYPE_CHECKING

from nsmm_jax.cli.options import add_fit_arguments, fit_options, given
from nsmm_jax.cli.paths import output_folder
from nsmm_jax.cli.reading import add_reading_arguments, cleaning_line, read, reading_options

if TYPE_CHECKING:
    import pandas as pd

    from nsmm_jax.runtime.display import Result
    from nsmm_jax.volatility import Analysis, TradesAnalysis


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reading_arguments(parser, "daily or trades")
    add_fit_arguments(parser)
    parser.add_argument(
        "--holdout", type=float, default=0.2, metavar="SHARE", help="to score out of sample (default: 0.2)"
    )
    parser.add_argument("--horizon", type=int, default=10, metavar="DAYS", help="to forecast (default: 10)")
    parser.add_argument("--intervals", action="store_true", help="add profile-likelihood intervals")
    parser.add_argument(
        "--out", type=output_folder("*.png"), metavar="FOLDER", help="save the figures there, as PNG"
    )
    parser.add_argument("--seed", type=int, default=0, help="of the particle filter (default: 0)")


def run(args: argparse.Namespace) -> Result:
    from nsmm_jax import volatility

    settings = given(args, ("holdout", "horizon", "intervals", "seed"))
    analysis: Analysis | TradesAnalysis
    if (rows := _daily(args)) is None:
        from nsmm_jax.fitting.fit import fit

        rows = read(args, "trades")
        analysis = volatility.analyse_trades(fit(rows, **fit_options(args)), **settings)
    else:
        table = rows.set_index("time") if "time" in rows else rows
        returns = None if "price" in table else table["return"]
        analysis = volatility.analyse(returns, prices=table.get("price"), **settings)
    if args.out:
        from nsmm_jax.report.figures.volatility import analysis_figures

        for name, figure in analysis_figures(analysis).items():
            figure.savefig(args.out.path / f"{name}.png", dpi=150)
    return dataclasses.replace(analysis, remarks=(cleaning_line(rows),))


def _daily(args: argparse.Namespace) -> pd.DataFrame | None:
    """None if the files hold trades, or the options are ones that only trades take."""
    from nsmm_jax.data import FileOptions
    from nsmm_jax.data.readers.daily import IntradayRowsError

    if reading_options(args).keys() <= vars(FileOptions()).keys() and not fit_options(args):
        with contextlib.suppress(IntradayRowsError):
            return read(args, "daily")
    return None

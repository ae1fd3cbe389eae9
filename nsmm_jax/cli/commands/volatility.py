"""Compare GARCH with latent-volatility models on daily prices or returns."""

from __future__ import annotations

import argparse
import dataclasses
from typing import TYPE_CHECKING

from nsmm_jax.cli.paths import output_folder
from nsmm_jax.cli.reading import add_reading_arguments, cleaning_line, read

if TYPE_CHECKING:
    from nsmm_jax.runtime.display import Result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reading_arguments(parser, "daily")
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

    daily = read(args, "daily")
    table = daily.set_index("time") if "time" in daily else daily
    analysis = volatility.analyse(
        None if "price" in table else table["return"],
        prices=table.get("price"),
        holdout=args.holdout,
        horizon=args.horizon,
        intervals=args.intervals,
        seed=args.seed,
    )
    if args.out:
        from nsmm_jax.report.volatility_plots import analysis_figures

        for name, figure in analysis_figures(analysis).items():
            figure.savefig(args.out.path / f"{name}.png", dpi=150)
    return dataclasses.replace(analysis, remarks=(cleaning_line(daily),))

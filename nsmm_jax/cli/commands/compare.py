"""Compare the models with classical estimators and, if the file has them, with the quotes."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from nsmm_jax.cli.options import add_tape_arguments, fit_options
from nsmm_jax.cli.reading import add_reading_arguments, cleaning_line, read
from nsmm_jax.cli.reporting import add_report_argument, report

if TYPE_CHECKING:
    from nsmm_jax.runtime.display import Result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_tape_arguments(parser.add_argument_group("fitting"))
    add_reading_arguments(parser, "trades")
    parser.add_argument(
        "--models",
        type=lambda text: text.split(","),
        metavar="NAME,...",
        help="fit these to the whole tape (default: book,bidask,nsmm,nsmm_unclustered, on a sample if long)",
    )
    parser.add_argument(
        "--held-out",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="also score each model on the last third of the trades (default: yes)",
    )
    parser.add_argument("--seed", type=int, default=0, help="for the Gibbs estimator (default: 0)")
    add_report_argument(parser)


def run(args: argparse.Namespace) -> Result:
    from nsmm_jax.experiments.compare import compare
    from nsmm_jax.report.comparison import Comparison

    trades = read(args, "trades")
    table = compare(trades, args.models, held_out=args.held_out, seed=args.seed, **fit_options(args))
    table.attrs["notes"].insert(0, cleaning_line(trades))
    report(args, result := Comparison(table))
    return result

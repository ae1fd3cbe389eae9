"""Check a model against a file of trades, and see how much the cleaning rules matter."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from nsmm_jax.cli.options import add_fit_arguments, fit_options
from nsmm_jax.cli.paths import figure_path
from nsmm_jax.cli.reading import add_reading_arguments, cleaning_line, read, reading_options

if TYPE_CHECKING:
    from nsmm_jax.runtime.display import Result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_fit_arguments(parser)
    add_reading_arguments(parser, "trades")
    parser.add_argument("--cleaning", action="store_true", help="also refit with each cleaning rule changed")
    parser.add_argument("--figure", type=figure_path, metavar="PNG", help="draw the checks")
    parser.add_argument("--seed", type=int, default=0, help="default: 0")


def run(args: argparse.Namespace) -> Result:
    from nsmm_jax.cli.printout import Printout
    from nsmm_jax.data import Rules, read_trades
    from nsmm_jax.experiments.checks.cleaning import cleaning_sensitivity
    from nsmm_jax.experiments.checks.predictive import check_model
    from nsmm_jax.fitting.fit import fit

    trades, tables = read(args, "trades"), {}
    fitted = fit(trades, **fit_options(args))
    checks = check_model(fitted, args.seed)
    if args.cleaning:
        given = reading_options(args)
        rules = {name: given[name] for name in vars(Rules()) if name in given}
        raw, options = read_trades(args.files, **given | {"clean": False}), fit_options(args)
        tables["cleaning"] = cleaning_sensitivity(raw, rules=rules, **options | {"model": fitted.model.name})
    if args.figure:
        from nsmm_jax.report.figures.checks import plot_checks

        plot_checks(checks).savefig(args.figure)
    return Printout.of(checks, tables, cleaning_line(trades), *fitted.remarks)

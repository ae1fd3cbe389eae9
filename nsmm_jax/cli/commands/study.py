"""Simulate and fit many tapes, and report bias, error and coverage."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from nsmm_jax.cli.options import add_design_arguments, assignments, design_options, given, number
from nsmm_jax.cli.paths import Output, figure_path

if TYPE_CHECKING:
    from nsmm_jax.runtime.display import Result

OPTIONS = ("replicates", "fit_model", "fit_clustering", "fixed", "tolerance", "batch_size")
WORDS, COUNTS = ("model", "fit_model", "fit_clustering"), ("days", "trades_per_day")


def levels(text: str) -> tuple[str, list]:
    """name=value,value,..."""
    name, values = text.split("=")
    name = name.replace("-", "_")
    parse = str if name in WORDS else int if name in COUNTS else number
    return name, [parse(value) for value in values.split(",")]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("studying")
    group.add_argument("--replicates", type=int, help="tapes for each design (default: 200)")
    group.add_argument(
        "--vary",
        type=levels,
        action="append",
        default=[],
        metavar="NAME=VALUE,...",
        help="one axis of a grid, such as tick=1/8,1/16; may be repeated",
    )
    group.add_argument("--fit-model", metavar="MODEL", help="default: the one that makes the data")
    group.add_argument("--fit-clustering", metavar="HOW", help="joint (default), known or frequencies")
    group.add_argument("--fix", dest="fixed", type=assignments, metavar="NAME=VALUE,...", help="in the fit")
    group.add_argument("--tolerance", type=float, help="numerical error in posterior sd (default: 0.1)")
    group.add_argument("--batch-size", type=int, metavar="TAPES", help="changes no result (default: 8)")
    group.add_argument(
        "--calibrate", action="store_true", help="draw the truths from priors (default: 1 day of 1000 trades)"
    )
    group.add_argument("--estimates", type=Output, metavar="CSV", help="write every replicate's estimates")
    group.add_argument(
        "--figure", type=figure_path, metavar="PNG", help="draw the errors, or the ranks of a calibration"
    )
    add_design_arguments(parser)


def run(args: argparse.Namespace) -> Result:
    from nsmm_jax.experiments.study.calibration import Calibration, calibrate
    from nsmm_jax.experiments.study.run import study

    options = design_options(args) | given(args, OPTIONS) | dict(args.vary)
    result = (calibrate if args.calibrate else study)(**options)
    if args.estimates:
        result.estimates.to_csv(args.estimates, index=False)
    if args.figure:
        from nsmm_jax.report.figures.study import plot_calibration, plot_study

        figure = plot_calibration(result) if isinstance(result, Calibration) else plot_study(result)
        figure.savefig(args.figure)
    return result

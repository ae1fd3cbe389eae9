"""Check the filter's posterior against MCMC, on windows of a file of trades."""

from __future__ import annotations

import argparse
import functools
from typing import TYPE_CHECKING

from nsmm_jax.cli.options import add_fit_arguments, fit_options, given
from nsmm_jax.cli.paths import Output, figure_path
from nsmm_jax.cli.reading import add_reading_arguments, cleaning_line, read

if TYPE_CHECKING:
    from nsmm_jax.runtime.display import Result

SAMPLING = ("seed", "method", "ess", "most_draws")
CHECKING = ("windows", "length", "control")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("checking", "Here the filter's tolerance is 0.025 unless given.")
    group.add_argument("--seed", type=int, help="default: 0")
    group.add_argument(
        "--method",
        help="path (default, but for book) samples the value; lattice sums it out",
    )
    group.add_argument("--windows", type=int, help="evenly spaced (default: 3, or a short tape whole)")
    group.add_argument("--length", type=int, metavar="TRADES", help="of a window (default: 200)")
    group.add_argument("--ess", type=int, help="effective sample size to reach (default and least: 400)")
    group.add_argument(
        "--most-draws",
        type=int,
        metavar="DRAWS",
        help="in each chain (default: 16000 for path, 1600 for lattice)",
    )
    group.add_argument("--control", help="break the filter on purpose: coarse_lattice or wrong_clock")
    group.add_argument(
        "--values", type=Output, metavar="CSV", help="write both smoothed values at each trade"
    )
    group.add_argument(
        "--figure", type=figure_path, metavar="PNG", help="draw both posteriors in the first window"
    )
    group.add_argument("--mcmc-only", action="store_true", help="compare nothing: sample the whole tape")
    add_fit_arguments(parser)
    add_reading_arguments(parser, "trades")


def run(args: argparse.Namespace) -> Result:
    from nsmm_jax.cli.printout import Printout
    from nsmm_jax.experiments.crosscheck.run import crosscheck, mcmc
    from nsmm_jax.runtime.errors import InputError
    from nsmm_jax.runtime.progress import announce

    if args.mcmc_only and (unused := given(args, (*CHECKING, "values", "figure"))):
        raise InputError(f"--mcmc-only compares nothing, so leave out --{', --'.join(unused)}.")
    trades, options = read(args, "trades"), given(args, (*SAMPLING, *CHECKING)) | fit_options(args)
    if args.mcmc_only:
        return Printout.of(mcmc(trades, **options), {}, cleaning_line(trades))
    check = crosscheck(trades, report=functools.partial(announce, always=True), **options)
    if args.values:
        check.values.to_csv(args.values)
    if args.figure:
        from nsmm_jax.report.figures.crosscheck import plot_crosscheck

        plot_crosscheck(check).savefig(args.figure)
    return Printout.of(check, {}, cleaning_line(trades))

"""Estimate value, volatility and trading costs from a file of trades."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from nsmm_jax.cli.options import add_fit_arguments, fit_options, numbers
from nsmm_jax.cli.paths import Output
from nsmm_jax.cli.reading import add_reading_arguments, cleaning_line, read
from nsmm_jax.cli.reporting import add_report_argument, report

if TYPE_CHECKING:
    from nsmm_jax.runtime.display import Result

SHOWN = {
    "jumps": "each jump's time, size and probability",
    "days": "each day's σ, its continuous and jump parts, and the spread",
    "time_of_day": "σ and the spread by half hours",
    "impact": "the spread's permanent and transitory parts, by size",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_fit_arguments(parser)
    add_reading_arguments(parser, "trades")
    parser.add_argument("--buckets", type=numbers, metavar="SIZES", help="upper limits, such as 100,500,1000")
    parser.add_argument("--fractions", action="store_true", help="also show the prices' fractional parts")
    parser.add_argument(
        "--values", type=Output, metavar="CSV", help="write the value and spread at each trade"
    )
    parser.add_argument("--running", type=Output, metavar="CSV", help="write the estimates as trades arrive")
    parser.add_argument(
        "--save", type=Output, metavar="NC", help="write the whole fit as NetCDF, for nsmm_jax.load"
    )
    add_report_argument(parser)
    within = parser.add_argument_group("within the day")
    within.add_argument("--volatility", type=Output, metavar="CSV", help="write the path of σ and its band")
    within.add_argument("--every", default="1min", metavar="TIME", help="that path's step (default: 1min)")
    within.add_argument("--causal", action="store_true", help="take that path from past trades only")
    for name, shows in SHOWN.items():
        within.add_argument(f"--{name.replace('_', '-')}", action="store_true", help=f"show {shows}")


def run(args: argparse.Namespace) -> Result:
    from nsmm_jax.cli.printout import Printout
    from nsmm_jax.fitting.fit import fit
    from nsmm_jax.intraday.printed import intraday_tables
    from nsmm_jax.intraday.sessions import interval_seconds

    interval_seconds(args.every, "--every")
    trades = read(args, "trades")
    result, tables = fit(trades, **fit_options(args)), {}
    if args.save:
        result.save(args.save)
    if "size" in trades:
        tables["spreads_by_size"] = result.spreads(args.buckets).assign(unit="currency")
    if args.fractions:
        tables["fractional_parts"] = result.fractions()
    if args.values:
        result.values().to_csv(args.values, index=False)
    if args.running:
        result.running().to_csv(args.running)
    if args.volatility:
        result.volatility(args.every, causal=args.causal).to_csv(args.volatility)
    tables |= intraday_tables(result, [name for name in SHOWN if getattr(args, name)], args.buckets)
    report(args, result)
    return Printout.of(result, tables, cleaning_line(trades))

"""Split tick quotes or trades into regular information, surprise and inventory effect."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from nsmm_jax.cli.paths import output_folder
from nsmm_jax.cli.reading import add_reading_arguments, cleaning_line, read

if TYPE_CHECKING:
    from nsmm_jax.runtime.display import Result

FILES = (
    *("components.csv", "windows.csv", "events.csv", "autocorrelations.csv"),
    *("components.png", "autocorrelations.png", "value.png"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reading_arguments(parser, "quotes")
    parser.add_argument("--trades", action="store_true", help="read trade prices instead of quotes")

    add = parser.add_argument_group("decomposing").add_argument
    add("--method", default="sharpened", help="sharpened (default), paper or references")
    add("--causal", action="store_true", help="use no later tick, as a forecast needs")
    add("--window", type=int, default=1024, help="ticks in a window (default: %(default)s)")
    add("--decay", type=float, default=0.9, help="surprise left after a tick (default: %(default)s)")
    add("--max-gap", default="1h", help="a longer pause is a closed market (default: %(default)s)")
    add("--ica-steps", type=int, default=200, help="most learning steps in a window (default: %(default)s)")

    add = parser.add_argument_group("evidence and output").add_argument
    add("--null", type=int, metavar="N", help="test autocorrelations against N random walks, such as 40")
    add("--seed", type=int, default=0, help="of those random walks (default: %(default)s)")
    add("--against-nsmm", action="store_true", help="read trades, fit the NSMM and compare with its value")
    add(
        "--out",
        type=output_folder(*FILES),
        metavar="FOLDER",
        help="write the components, the tables and the figures here",
    )


def run(args: argparse.Namespace) -> Result:
    import nsmm_jax as nj
    from nsmm_jax.report.decomposition_report import DecompositionReport

    ticks = read(args, "trades" if args.trades or args.against_nsmm else "quotes")
    values = nj.fit(ticks, model="nsmm").values() if args.against_nsmm else None
    result = nj.decompose(
        ticks if values is None else values,
        method=args.method,
        causal=args.causal,
        window=args.window,
        decay=args.decay,
        max_gap=args.max_gap,
        ica_steps=args.ica_steps,
    )
    null = None if args.null is None else result.autocorrelations(replicates=args.null, seed=args.seed)
    report = DecompositionReport(result, null, values, cleaning_line(ticks))
    if args.out is not None:
        report.write(args.out.path)
    return report

"""Write simulated trades, with their true values, to a CSV file."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from nsmm_jax.cli.options import add_design_arguments, design_options
from nsmm_jax.cli.paths import file_or_stream

if TYPE_CHECKING:
    from nsmm_jax.runtime.display import Result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "out", type=file_or_stream, metavar="CSV", help="the file to write; .gz compresses it"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the file if it exists")
    add_design_arguments(parser)


def run(args: argparse.Namespace) -> Result:
    from nsmm_jax.cli.printout import Printout
    from nsmm_jax.models.simulation import simulate
    from nsmm_jax.runtime.errors import InputError

    trades = simulate(**design_options(args))
    try:
        trades.to_csv(args.out, index=False, mode="w" if args.overwrite else "x")
    except FileExistsError as error:
        raise InputError(f"{args.out} exists. Name another file, or give --overwrite.") from error
    facts = {"file": args.out, "trades": len(trades), "truth": trades.attrs["truth"]}
    return Printout(f"Wrote {len(trades):,} simulated trades to {args.out}", values=facts)

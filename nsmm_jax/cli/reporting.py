"""The `--report` option of the commands that have one."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from nsmm_jax.cli.paths import Output

if TYPE_CHECKING:
    from nsmm_jax.runtime.display import Result


def add_report_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--report", type=Output, metavar="HTML", help="write one self-contained page of tables and figures"
    )


def report(args: argparse.Namespace, result: Result) -> None:
    if args.report:
        from nsmm_jax.data.frames import some
        from nsmm_jax.report.page import write_report

        # A name need not be valid Unicode.
        files = [Path(file).name.encode(errors="replace").decode() for file in getattr(args, "files", ())]
        write_report(result, args.report, getattr(result, "symbol", None) or some(files))

"""The `--report` option of the commands that have one."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nsmm_jax.runtime.display import Result


def add_report_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--report", metavar="HTML", help="write one self-contained page of tables and figures"
    )


def figure_path(text: str) -> str:
    """For `--figure`, so that a format that Matplotlib lacks is refused before the work."""
    if not text.lower().endswith((".png", ".pdf", ".svg", ".jpg")):
        raise argparse.ArgumentTypeError("give a name that ends in .png, .pdf, .svg or .jpg")
    return text


def check_outputs(args: argparse.Namespace, *paths: str | None) -> None:
    """Before the work, so that a mistyped folder costs nothing and no input is overwritten."""
    from nsmm_jax.data.readers.sources import find_sources
    from nsmm_jax.runtime.errors import InputError
    from nsmm_jax.storage.files import writable

    for path in filter(None, paths):
        file = writable(path)
        if file.exists() and any(file.samefile(source.path) for source in find_sources(args.files)):
            raise InputError(f"{path} is one of the input files. Write to another.")


def report(args: argparse.Namespace, result: Result) -> None:
    if args.report:
        from nsmm_jax.report.page import write_report

        write_report(result, args.report)

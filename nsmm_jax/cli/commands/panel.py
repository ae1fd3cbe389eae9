"""Fit many files, symbols and periods, and write the tables of a paper. Run it again to resume."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from nsmm_jax.cli.options import add_fit_arguments, fit_options, given, numbers
from nsmm_jax.cli.paths import output_folder
from nsmm_jax.cli.reading import add_reading_arguments, reading_options
from nsmm_jax.cli.reporting import add_report_argument, report
from nsmm_jax.experiments.panel.folder import PATTERNS, TABLES, is_result
from nsmm_jax.runtime.errors import InputError

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from nsmm_jax.report.panel_tables import PanelTables
    from nsmm_jax.runtime.display import Result

PANEL_OPTIONS = ("period", "symbols", "names", "workers", "buckets", "save_fits")
CONNECT_SECONDS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=output_folder(*PATTERNS, is_result=is_result),
        metavar="FOLDER",
        help="keep each result here, and write the tables",
    )
    add_report_argument(parser)

    add = parser.add_argument_group("the panel").add_argument
    add("--period", type=period, help="day, week, month, quarter, year, or NAME=FIRST:LAST,NAME=FIRST:LAST")
    add("--symbols", type=lambda text: text.split(","), metavar="SYMBOL,...", help="fit only these")
    add("--names", metavar="PATTERN", help="what the files' names say, such as '{symbol}_{period}'")
    add("--workers", type=int, help="local processes (default: one for each core)")
    add("--scheduler", metavar="ADDRESS", help="fit on this Dask scheduler's workers, as tcp://HOST:8786")
    add("--save-fits", action="store_true", help="also save each whole fit, for nsmm_jax.load")

    add = parser.add_argument_group("the tables").add_argument
    add("--buckets", type=numbers, metavar="SIZES", help="upper limits, such as 100,500,1000")
    add(
        "--before",
        metavar="PERIOD",
        help="with --after, the periods to compare (default: each with the next)",
    )
    add("--after", metavar="PERIOD")
    add("--errors", choices=["robust", "plain"], help="robust (default) allows for serial dependence")
    add("--plugin", action="store_true", help="show the paper's plug-in spreads, which are too low")
    add_fit_arguments(parser)
    add_reading_arguments(parser, "trades")


def period(text: str) -> str | dict[str, list[str]]:
    if "=" not in text:
        return text
    return {name.strip(): days.split(":") for name, days in (part.split("=") for part in text.split(","))}


def run(args: argparse.Namespace) -> Result:
    from nsmm_jax.experiments.panel.run import fit_panel
    from nsmm_jax.report.panel_tables import PanelTables

    if (args.before is None) != (args.after is None):
        raise InputError("Give both --before and --after, or neither.")
    options = given(args, PANEL_OPTIONS) | fit_options(args) | reading_options(args)
    with cluster(args.scheduler) as executor:
        panel = fit_panel(args.files, args.out and args.out.path, executor=executor, **options)
    if panel["error"].notna().all():
        raise InputError(f"Nothing could be fitted. The first of {len(panel):,} errors: {panel['error'][0]}")
    tables = PanelTables(panel, **given(args, ("before", "after", "errors", "plugin")))
    if args.out:
        write_tables(tables, args.out.path)
    report(args, tables)
    return tables


def write_tables(tables: PanelTables, out: Path) -> None:
    """An earlier run with more symbols or periods must not leave its tables among these."""
    for file in {*(out / TABLES).glob("*")} - {*tables.write(out / TABLES)}:
        if is_result(out, file):
            file.unlink()


@contextmanager
def cluster(address: str | None) -> Iterator[Executor | None]:
    if address is None:
        yield None
        return
    try:
        import dask
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask: pip install 'nsmm-jax[dask]'.") from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address} ({error}). Check the address.") from error
    # Each job carries its trades, so that the workers need no shared disk.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "10 GB"}):
        yield client.get_executor(pure=False)

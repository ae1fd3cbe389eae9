"""The arguments of every command that takes a file, and the reading of it."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any, Literal

from nsmm_jax.cli.paths import Input

if TYPE_CHECKING:
    import pandas as pd

Kind = Literal["trades", "quotes", "daily", "daily or trades"]

PREFIX = "reading_"  # keeps these apart from a command's own arguments


def add_reading_arguments(parser: argparse.ArgumentParser, kind: Kind) -> None:
    """The positional `files`, and the options of `read_trades`, `read_quotes` or `read_daily`."""
    holding = kind.replace("daily", "daily prices or returns,").rstrip(",")
    parser.add_argument(
        "files", nargs="+", type=Input, metavar="FILE", help=f"files, folders or globs of {holding}"
    )
    group = parser.add_argument_group("reading", "Known layouts need none of these.")

    def option(name: str, text: str, metavar: str | None = None, **more: Any) -> None:
        shown: dict[str, Any] = (
            {} if "action" in more else {"metavar": metavar or name.split("-")[-1].upper()}
        )
        group.add_argument(f"--{name}", dest=PREFIX + name.replace("-", "_"), help=text, **shown, **more)

    option("symbol", "the one to read from a file of several")
    option("columns", "all in order (time,size,price), or by header (time=Stamp,price=Last)", type=_columns)
    option("layout", "a vendor's layout, if it is not recognised")
    option("day-first", "whether 05/08/2019 is 5 August", action=argparse.BooleanOptionalAction)
    option("time-format", "as for strptime, such as '%%d%%m%%Y %%H%%M%%S'")
    option("time-unit", "of numeric times: s, ms, us, ns, hhmmss or days")
    option("price-scale", "divide the file's prices by this", type=float)
    option("decimal", "the decimal mark, . or ,", "MARK")
    option("encoding", "of a text file that is not UTF-8")
    option("sheet", "of a workbook, by name (default: the first)")
    if kind == "daily":
        return
    option(
        "market", "us_stocks, futures, fx, crypto, an exchange such as XLON, or '09:00-17:30 Europe/Paris'"
    )
    option("zone", "of times that state none, such as UTC (default: the exchange's)")
    option("date", "of a file that holds only times of day")
    option("clean", "apply the cleaning rules (default: yes)", action=argparse.BooleanOptionalAction)
    option("hours", "keep only regular hours (default: yes)", action=argparse.BooleanOptionalAction)
    if kind.endswith("trades"):
        option("quotes", "files of quotes to match the trades with", "FILE", nargs="+", type=Input)
        option("trade-kinds", "what a column such as type says in the rows of trades", "WORD,...")
        option("corrections", "remove corrected trades (default: yes)", action=argparse.BooleanOptionalAction)
        option("conditions", "the sale conditions to keep (default: @EFI), or off", "LETTERS", type=_letters)
        option(
            "outside-quotes", "how far beyond the quotes is bad (default: 1), or off", "SPREADS", type=limit
        )
        option(
            "outliers", "how far from its neighbours is bad (default: 15), or off", "DEVIATIONS", type=limit
        )


def reading_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords for the reader: those that the user gave."""
    return {
        name.removeprefix(PREFIX): setting
        for name, setting in vars(args).items()
        if name.startswith(PREFIX) and setting is not None
    }


def read(args: argparse.Namespace, kind: Kind) -> pd.DataFrame:
    from nsmm_jax import data

    return getattr(data, f"read_{kind}")(args.files, **reading_options(args))


def cleaning_line(frame: pd.DataFrame) -> str:
    """What cleaning removed from the table that `read` gave."""
    from nsmm_jax.data import describe_cleaning

    return describe_cleaning(frame)


def limit(text: str) -> float | bool:
    return False if text == "off" else float(text)


def _letters(text: str) -> str | bool:
    return False if text == "off" else text


def _columns(text: str) -> list[str] | dict[str, str]:
    names = [name.strip() for name in text.split(",")]
    return dict(name.partition("=")[::2] for name in names) if "=" in text else names

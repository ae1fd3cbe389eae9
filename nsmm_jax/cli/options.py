"""Options that several commands share."""

import argparse
from fractions import Fraction
from typing import Any

FIT_OPTIONS = ("model", "tick", "hierarchy", "clustering", "fixed", "join_days", "tolerance", "prices_only")
DESIGN_OPTIONS = ("seed", "days", "trades_per_day", "price", "tick", "model", "clustering", "hierarchy")


def number(text: str) -> float:
    """A decimal, or a fraction such as 1/16."""
    try:
        return float(Fraction(text))
    except ZeroDivisionError as error:
        raise ValueError(text) from error


def numbers(text: str) -> tuple[float, ...]:
    return tuple(number(part) for part in text.split(",") if part)


def spacings(text: str) -> tuple[int, ...]:
    return tuple(int(part) for part in text.split(",") if part)


def assignments(text: str) -> dict[str, float]:
    """name=value,name=value."""
    return {name.strip(): number(value) for name, value in (part.split("=") for part in text.split(","))}


def method_or_numbers(text: str) -> str | tuple[float, ...]:
    return text if text.isalpha() else numbers(text)


def given(args: argparse.Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    """The options that the user set, so that defaults are stated once, in the library."""
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}


def add_fit_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("fitting")
    group.add_argument("--model", help="book (the default), nsmm (the paper's) or bidask")
    group.add_argument("--prices-only", action="store_true", default=None, help="hide sides and quotes")
    add_tape_arguments(group)
    group.add_argument(
        "--clustering",
        type=method_or_numbers,
        metavar="HOW",
        help="frequencies, likelihood, or the probabilities",
    )
    group.add_argument(
        "--fix", dest="fixed", type=assignments, metavar="NAME=VALUE,...", help="such as mu=0,rho=0.2"
    )


def add_tape_arguments(group: argparse._ArgumentGroup) -> None:
    """The options of `fit` that suit every model."""
    group.add_argument("--tick", type=number, help="such as 1/16 or 0.01 (default: inferred)")
    group.add_argument(
        "--hierarchy", type=spacings, metavar="TICKS", help="spacings of round prices, such as 10,5"
    )
    group.add_argument("--join-days", action="store_true", default=None, help="lay the days end to end")
    group.add_argument("--tolerance", type=float, help="numerical error in posterior sd (default: 0.1)")


def fit_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords for `fit`."""
    return given(args, FIT_OPTIONS)


def add_design_arguments(
    parser: argparse.ArgumentParser, models: str = "nsmm (default), bidask or book"
) -> None:
    group = parser.add_argument_group("simulating")
    group.add_argument("--seed", type=int, help="default: 0")
    group.add_argument("--days", type=int, help="default: 22")
    group.add_argument("--trades-per-day", type=int, metavar="TRADES", help="default: 1500")
    group.add_argument("--price", type=number, help="at the start (default: 45)")
    group.add_argument("--tick", type=number, help="default: 1/16")
    group.add_argument("--model", help=models)
    group.add_argument("--mu", type=number, help="drift a year (default: 0)")
    group.add_argument("--sigma", type=number, help="volatility a year (default: 0.32)")
    group.add_argument("--rho", type=number, help="noise (default: 0.2)")
    group.add_argument(
        "--clustering", type=numbers, metavar="ALPHA,BETA,...", help="default: 0.1,0.08,0.15,0.3"
    )
    group.add_argument(
        "--hierarchy", type=spacings, metavar="TICKS", help="spacings of round prices, such as 10,5"
    )
    group.add_argument(
        "--set", type=assignments, default={}, metavar="NAME=VALUE,...", help="any other parameter"
    )


def design_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords for `simulate`."""
    return given(args, (*DESIGN_OPTIONS, "mu", "sigma", "rho")) | args.set

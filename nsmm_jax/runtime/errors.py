"""The error that users are meant to read."""

from collections.abc import Collection
from numbers import Integral


class InputError(ValueError):
    """Input or settings that cannot be used. The message names the cause and the remedy."""


def require_count(name: str, value: int, least: int, most: int) -> None:
    """Refuse anything but a whole number from `least` to `most`."""
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}.")


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        *others, last = map(repr, choices)
        raise InputError(f"{name} must be {', '.join(others)} or {last}, not {value!r}.")


def require_seed(seed: int) -> None:
    require_count("seed", seed, 0, 2**63 - 1)


def require_level(level: float) -> None:
    """Of an interval."""
    if not 0 < level < 1:
        raise InputError(f"The level must be between 0 and 1, such as 0.9, not {level!r}.")

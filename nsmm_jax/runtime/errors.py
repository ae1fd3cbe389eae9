"""The error that users are meant to read."""

from numbers import Integral


class InputError(ValueError):
    """Input or settings that cannot be used. The message names the cause and the remedy."""


def require_count(name: str, value: int, least: int, most: int) -> None:
    """Refuse anything but a whole number from `least` to `most`."""
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}.")

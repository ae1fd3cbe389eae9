"""A progress bar that appears only on long work, and only for a person."""

import sys
import threading
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")

QUIET_SECONDS = 2.0


class Bar(tqdm):
    # tqdm's own lock is a semaphore, which a worker process that is stopped would leave behind.
    _lock = threading.RLock()


def progress_bar(label: str | None, total: int | None, items: Iterable[T] | None = None) -> tqdm:
    """A bar on standard error, shown in a terminal or notebook if there is a `label`."""
    hidden = label is None or not _watched()
    return Bar(items, desc=label, total=total, delay=QUIET_SECONDS, leave=False, disable=hidden)


def progress(items: Iterable[T], label: str | None, total: int | None = None) -> Iterable[T]:
    """Iterate over `items` with a progress bar."""
    return progress_bar(label, total, items)


def announce(line: str, always: bool = False) -> None:
    """A line that stays, above any bars."""
    if always or _watched():
        Bar.write(line, file=sys.stderr)


def _watched() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules

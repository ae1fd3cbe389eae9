"""A progress bar that appears only on long work, and only for a person."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")

QUIET_SECONDS = 2.0


def progress(items: Iterable[T], label: str | None, total: int | None = None) -> Iterable[T]:
    """Iterate over `items`, with a bar on standard error in a terminal or notebook."""
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    if label is None or not watched:
        return items
    return tqdm(items, desc=label, total=total, delay=QUIET_SECONDS, leave=False)

"""The symbols that a file names outside its rows, and which of a file's symbols a user means."""

import re

from nsmm_jax.data.frames import same_spelling
from nsmm_jax.data.readers.plans import Plan
from nsmm_jax.data.readers.sources import Source


def symbols_outside_rows(source: Source, plan: Plan) -> list[str]:
    """Those in the header, else the one in the file's name, with any contract after a colon."""
    found = re.match(plan.layout.file_name, source.name, re.IGNORECASE)
    parts = [found.groupdict().get(group) for group in ("symbol", "contract")] if found else []
    return list(plan.symbols or filter(None, [":".join(filter(None, parts)).upper()]))


def is_meant(symbol: str, wanted: str) -> bool:
    """A root such as ES means each of its contracts."""
    symbol, wanted = same_spelling(symbol), same_spelling(wanted)
    return symbol == wanted or symbol.startswith(f"{wanted}:")


def is_in_path(symbol: str, source: Source) -> bool:
    name = f"{source.path.resolve().parent.name}/{source.path.name}/{source.member or ''}"
    return re.search(rf"(?<![a-z]){re.escape(symbol)}(?![a-z])", name, re.IGNORECASE) is not None

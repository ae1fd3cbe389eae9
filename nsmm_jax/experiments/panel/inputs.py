"""From files to the tapes of a panel, one at a time: each symbol's trades in each period."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd

from nsmm_jax.data import FileOptions, Rules, list_symbols, read_trades
from nsmm_jax.data.frames import checked_frame, in_time_order, some
from nsmm_jax.data.markets import exchange_time
from nsmm_jax.data.markets.inference import market_of
from nsmm_jax.data.readers.files import table_sources
from nsmm_jax.data.readers.plans import plan_for
from nsmm_jax.data.readers.sources import Paths, expand
from nsmm_jax.data.readers.symbols import is_meant
from nsmm_jax.experiments.panel.folder import is_result
from nsmm_jax.experiments.panel.periods import Periods
from nsmm_jax.runtime.errors import InputError

COLUMNS = ("time", "price", "size", "side", "bid", "ask")  # those that a fit reads
FIELDS = {"{symbol}": r"(?P<symbol>[^/]+?)", "{period}": r"(?P<period>[^/]+?)", "*": r"[^/]*?"}
SUFFIXES = re.compile(r"(\.[a-z]+)?(\.(gz|bz2|xz|zst|zip))?$", re.IGNORECASE)


@dataclass(frozen=True)
class Cell:
    """One row of a panel: its labels, and its trades or the reason why it has none."""

    file: str
    symbol: str
    period: str | None = None
    trades: pd.DataFrame | None = None
    error: str | None = None


def describe_error(error: BaseException) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


@dataclass(frozen=True)
class Inputs:
    """How to read and cut the files. `reading` holds the keywords of `read_trades`."""

    periods: Periods | None
    symbols: Sequence[str] | None
    names: str | None
    reading: Mapping[str, Any]
    columns: Sequence[str] = ()  # that the model reads, beyond the usual

    def __post_init__(self) -> None:
        Rules(**{name: self.reading[name] for name in self.reading.keys() & vars(Rules()).keys()})
        FileOptions.of(self._file_options)
        if self.names is not None and sorted(re.findall("{.*?}", self.names)) not in (
            ["{symbol}"],
            ["{period}"],
            ["{period}", "{symbol}"],
        ):
            raise InputError(f"names must be a pattern such as '{{symbol}}_{{period}}', not {self.names!r}.")

    @property
    def _file_options(self) -> dict[str, Any]:
        others = {"quotes", "clean", *vars(Rules())}
        return {name: setting for name, setting in self.reading.items() if name not in others}

    def cells(self, paths: list[Path] | pd.DataFrame) -> Iterator[Cell]:
        """Each symbol of each file, or with `periods` each symbol in each period, from all its files."""
        found: Iterator[tuple[Cell, str | None]]
        if isinstance(paths, pd.DataFrame):
            if unused := self.reading.keys() - {"market"}:
                raise InputError(
                    f"{some(sorted(unused))} apply to files. Clean a DataFrame with clean_trades."
                )
            found = ((cell, None) for cell in self._of_frame(paths))
        else:
            found = (pair for path in paths for pair in self._of_file(path))
        if self.periods is None:
            yield from (self._loaded(*pair) for pair in found)
            return
        by_symbol = defaultdict(list)
        for cell, symbol in found:
            by_symbol[cell.symbol].append((cell, symbol))
        for pairs in by_symbol.values():
            yield from _by_period([self._loaded(*pair) for pair in pairs], self.periods)

    def _of_frame(self, frame: pd.DataFrame) -> Iterator[Cell]:
        named = plan_for([str(name) for name in frame], FileOptions()).roles.get("symbol")
        frame = frame if named is None else frame.assign(symbol=frame.iloc[:, named])
        symbols = frame["symbol"].astype(object).fillna("") if "symbol" in frame else [""] * len(frame)
        for symbol, trades in frame.groupby(pd.Index(symbols).map(str)):
            if self.symbols is None or symbol in self.symbols:
                yield Cell("", symbol, trades=trades)

    def _of_file(self, path: Path) -> Iterator[tuple[Cell, str | None]]:
        """Each of the file's cells, yet to be read, with the symbol to ask its reader for."""
        cell = Cell(str(path), symbol_in_name(path))
        try:
            cell = replace(cell, **self._fields(path))
            if table_sources(path)[0].path != path:  # LOBSTER's order books are read through their messages
                return
            inside: Sequence[str | None] = list_symbols(path, **self._file_options)
        except Exception as error:
            yield replace(cell, error=describe_error(error)), None
            return
        for symbol in inside or [None]:
            if self.symbols is None or any(is_meant(symbol or cell.symbol, one) for one in self.symbols):
                yield replace(cell, symbol=symbol or cell.symbol), symbol

    def _fields(self, path: Path) -> dict[str, Any]:
        if self.names is None:
            return {}
        parts = re.split(f"({'|'.join(map(re.escape, FIELDS))})", self.names)
        pattern = "".join(FIELDS.get(part, re.escape(part)) for part in parts)
        found = re.search(f"(?:^|/){pattern}$", path.absolute().with_name(stem(path)).as_posix())
        if found is None:
            raise InputError(f"{path} does not match {self.names!r}, which should leave out the extension.")
        return found.groupdict()

    def _loaded(self, cell: Cell, symbol: str | None) -> Cell:
        if cell.error:
            return cell
        try:
            trades = read_trades(cell.file, symbol=symbol, **self.reading) if cell.file else cell.trades
            return replace(cell, trades=_bare(trades, self.reading.get("market"), self.columns))
        except Exception as error:
            return replace(cell, trades=None, error=describe_error(error))


def stem(path: Path) -> str:
    return SUFFIXES.sub("", path.name, count=1) or path.name


def symbol_in_name(path: Path) -> str:
    """For a file whose rows name none: AMGN for AMGN_1994-05.csv and for 19940527_AMGN.csv."""
    first, *others = re.split(r"[-_ ]", stem(path))
    words = [word for word in others if not re.search(r"\d", word)]
    return "_".join(words if words and first.isdigit() else [first, *words])


def input_files(paths: Paths, out: Path | None) -> list[Path]:
    """Once each. A path that matches nothing stays, to become a row with its error."""
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not all(isinstance(path, str | os.PathLike) for path in listed):
        raise InputError("Give a folder, a glob, a list of paths, or one DataFrame with a symbol column.")
    files: dict[Path, Path] = {}
    for path in (Path(path).expanduser() for path in listed):
        try:
            files |= {file.resolve(): file for file in expand(path) if not (out and is_result(out, file))}
        except InputError:
            files[path.resolve()] = path
    if not any(file.is_file() for file in files):
        raise InputError(f"No file matches {some(listed) or 'an empty list'}. Check the path.")
    return list(files.values())


def _bare(trades: pd.DataFrame, market: Any, columns: Sequence[str]) -> pd.DataFrame:
    """Only what a fit reads, so that little travels to the workers and little stays in memory."""
    trades = in_time_order(checked_frame(trades, "trades", ["price"]))
    if trades["time"].hasnans:
        raise InputError("Some of the trades have no time. Remove them with clean_trades.")
    market, guessed = market_of(trades, market)
    bare = trades[[name for name in dict.fromkeys((*COLUMNS, *columns)) if name in trades]].reset_index(
        drop=True
    )
    bare["time"] = exchange_time(bare["time"], market)
    bare.attrs = {"market": market, "market_is_guess": guessed}
    return bare


def _by_period(cells: list[Cell], periods: Periods) -> Iterator[Cell]:
    """One symbol's trades, cut into periods and joined across files."""
    yield from (cell for cell in cells if cell.error)
    parts = defaultdict(list)
    read = [(cell.file, cell.trades) for cell in cells if cell.trades is not None]
    for file, trades in sorted(read, key=lambda pair: pair[1]["time"].min()):
        for label, part in periods.cut(trades):
            parts[label].append((file, part))
    for label in periods.labels(parts) if read else []:
        files, frames = [file for file, _ in parts[label]], [part for _, part in parts[label]]
        cell = Cell("; ".join(files), cells[0].symbol, label)
        if not frames:
            yield replace(cell, error=f"{cell.symbol} has no trades in the period {label}.")
        elif any(early["time"].iloc[-1] > late["time"].iloc[0] for early, late in pairwise(frames)):
            error = f"The files of {cell.symbol} overlap in time. Leave one out, or tell them apart by names."
            yield replace(cell, error=error)
        else:
            joined = pd.concat(frames, ignore_index=True)
            joined.attrs = frames[0].attrs
            yield replace(cell, trades=joined)

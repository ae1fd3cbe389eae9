"""Fit many files, symbols and periods, on this machine or any executor, and resume if stopped."""

import functools
import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nsmm_jax.data.readers.files import files_read
from nsmm_jax.data.readers.sources import Paths
from nsmm_jax.data.readers.symbols import is_meant
from nsmm_jax.experiments.panel.folder import JOBS, PATTERNS, TABLE, is_result
from nsmm_jax.experiments.panel.frame import panel_frame, spreadsheet_csv
from nsmm_jax.experiments.panel.inputs import Cell, Inputs, describe_error, input_files, stem
from nsmm_jax.experiments.panel.job import ANY_TICK, FIT_DEFAULTS, Job, Row, job_key
from nsmm_jax.experiments.panel.periods import Periods, trading_dates
from nsmm_jax.experiments.panel.workers import ATTEMPTS, run_jobs
from nsmm_jax.fitting.result import Fit
from nsmm_jax.measures.sizes import SIZE_BUCKETS
from nsmm_jax.models import model_for
from nsmm_jax.models.base import BaseModel
from nsmm_jax.models.stated.columns import frame_columns
from nsmm_jax.runtime.errors import InputError, require_count
from nsmm_jax.runtime.progress import progress_bar
from nsmm_jax.storage.files import PathLike, require_writable_folder, write_whole
from nsmm_jax.storage.guard import Folder, guard


def fit_panel(
    paths: Paths | pd.DataFrame,
    out: PathLike | None = None,
    model: str | BaseModel = "auto",
    executor: Executor | None = None,
    *,
    period: str | Mapping[str, tuple[Any, Any]] | None = None,
    symbols: Sequence[str] | None = None,
    names: str | None = None,
    workers: int | None = None,
    buckets: Sequence[float] = SIZE_BUCKETS,
    save_fits: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """A row for each file and symbol, with its estimates, or its `error` if it could not be fitted.

    Args:
        paths: A folder, a glob or a list of them; or a DataFrame of trades with a `symbol` column.
        out: A folder that keeps each result as it finishes. A later run fits only what it lacks.
        model: As for `fit`.
        executor: Where to fit, such as a Dask client's `get_executor()`. By default, the local cores.
        period: "day", "week", "month", "quarter", "year", or `{name: (first day, last day)}`. There is
            then a row for each symbol and period, from all the files that have trades of it.
        symbols: Fit only these.
        names: How the files' names give symbols or periods, such as "{symbol}_{period}".
        workers: How many local processes to start, or how many jobs `executor` runs at once.
        buckets: Upper limits of the trade sizes for which spreads are reported.
        save_fits: Also save each whole fit under `out`, where the column `fit` points.
        options: Any other keyword of `fit` or of `read_trades`.
    """
    if workers is not None:
        require_count("workers", workers, 1, 100_000)
    if executor is not None and not isinstance(executor, Executor):
        raise InputError("executor must be a concurrent.futures.Executor. For Dask, client.get_executor().")
    if save_fits and out is None:
        raise InputError("save_fits needs a folder to save them in. Give out.")
    symbols = options.pop("symbol", symbols)
    fitting = {name: options.pop(name) for name in options.keys() & FIT_DEFAULTS.keys()}
    job = Job(fitting | {"model": model}, tuple(buckets), save_fits)
    periods = None if period is None else Periods(period)
    columns = () if isinstance(model, str) else frame_columns(model_for(model, ANY_TICK))
    inputs = Inputs(periods, [symbols] if isinstance(symbols, str) else symbols, names, options, columns)
    settings, folder = job.settings(), None if out is None else Path(out).expanduser().resolve()
    files = paths if isinstance(paths, pd.DataFrame) else input_files(paths, folder)
    if folder is not None:
        read = [] if isinstance(files, pd.DataFrame) else list(files)
        if isinstance(quotes := options.get("quotes"), str | os.PathLike | list | tuple):
            read += files_read(quotes)
        guard(read, folders=[Folder(folder, PATTERNS, functools.partial(is_result, folder))])
    store = Store(folder, save_fits)
    rows: list[Row] = []
    counts: Counter[str] = Counter()

    def unfinished() -> Iterator[tuple[tuple[Row, str], pd.DataFrame]]:
        for cell in inputs.cells(files):
            rows.append(row := _labels(cell))
            if cell.trades is not None:
                key = job_key(cell.trades, settings)
                if (kept := store.get(key)) is None:
                    yield (row, key), cell.trades
                    continue
                row |= kept
                counts["reused"] += 1
            bar.update()

    with progress_bar("Panel", None) as bar, closing(run_jobs(job, unfinished(), executor, workers)) as done:
        for (row, key), outcome in done:
            if isinstance(outcome, BaseException):
                row["error"] = f"No worker could finish it, in {ATTEMPTS} attempts. {describe_error(outcome)}"
            else:
                row |= store.put(key, *outcome)
            counts["fitted"] += row["error"] is None
            bar.update()
    if not rows:
        raise InputError("There are no trades, or none of those symbols. Check their spelling and case.")
    found = {row["symbol"] for row in rows}
    for symbol in sorted(
        {one for one in inputs.symbols or () if not any(is_meant(name, one) for name in found)}
    ):
        rows.append(_labels(Cell("", symbol, error=f"No file has trades of {symbol}.")))
    _name_periods(rows)
    panel = panel_frame(rows)
    panel.attrs = {"fitted": counts["fitted"], "reused": counts["reused"]}
    if store.folder is not None:
        write_whole(store.folder / TABLE, spreadsheet_csv(panel, index=False))
    return panel


class Store:
    """A small file for each finished job. Failures are not kept, so a later run retries them."""

    def __init__(self, folder: Path | None, with_fits: bool) -> None:
        self.folder, self.jobs, self.with_fits = folder, folder and folder / JOBS, with_fits
        if self.jobs is not None:
            self.jobs.mkdir(exist_ok=True)
            require_writable_folder(self.jobs)

    def get(self, key: str) -> Row | None:
        if self.jobs is None or (self.with_fits and not (self.jobs / f"{key}.nc").is_file()):
            return None
        try:
            record = json.loads((self.jobs / f"{key}.json").read_bytes())
            return record["row"] | self._fit_column(key) if record["key"] == key else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def put(self, key: str, row: Row, fit: Fit | None) -> Row:
        if self.jobs is None or "error" in row:
            return row
        if fit is not None:
            fit.save(self.jobs / f"{key}.nc")
        write_whole(self.jobs / f"{key}.json", json.dumps({"key": key, "row": row}, default=np.generic.item))
        return row | self._fit_column(key)

    def _fit_column(self, key: str) -> Row:
        return {"fit": str(self.jobs / f"{key}.nc")} if self.jobs and self.with_fits else {}


def _labels(cell: Cell) -> Row:
    row: Row = {"file": cell.file, "symbol": cell.symbol, "period": cell.period, "error": cell.error}
    if cell.trades is not None:
        first, last = trading_dates(cell.trades.iloc[[0, -1]])
        row |= {"first": str(first), "last": str(last), "trades": len(cell.trades)}
    return row


def _name_periods(rows: list[Row]) -> None:
    """By their dates. Where two of a symbol's would be alike, by their files' names, or else paths."""
    for row in rows:
        if row["period"] is None and "first" in row:
            first, last = row["first"], row["last"]
            row["period"] = first if first == last else f"{first} to {last.removeprefix(first[:5])}"
    for rename in (lambda file: stem(Path(file)), str):
        counts = Counter((row["symbol"], row["period"]) for row in rows if row["period"])
        for row in rows:
            if counts[row["symbol"], row["period"]] > 1:
                row["period"] = rename(row["file"])

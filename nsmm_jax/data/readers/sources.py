"""From paths, globs and archives to the files inside them, each of which opens as text or Parquet."""

import bz2
import glob
import gzip
import io
import json
import lzma
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from nsmm_jax.data.frames import some
from nsmm_jax.data.readers.options import FileOptions
from nsmm_jax.runtime.errors import InputError

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
DATABENTO = (".dbn", ".dbn.zst")
UNPACKERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda raw: pa.input_stream(raw, compression="zstd"),
}
LONGEST_LINE = 100_000  # characters
LARGEST_JSON_ARRAY = 200_000_000  # characters; unlike lines, it is parsed whole
DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


@dataclass(frozen=True)
class Source:
    """A file, or one member of a zip archive."""

    path: Path
    member: str | None = None

    def __str__(self) -> str:
        return f"{self.path} ({self.member})" if self.member else str(self.path)

    @property
    def name(self) -> str:
        return Path(self.member or self.path).name

    @property
    def is_parquet(self) -> bool:
        return self.name.lower().endswith((".parquet", ".pq"))

    @property
    def is_workbook(self) -> bool:
        return self.name.lower().endswith(EXCEL)

    def beside(self, name: str) -> "Source | None":
        """The file of that name in the same folder, if there is one."""
        if self.member is None:
            return Source(self.path.with_name(name)) if self.path.with_name(name).is_file() else None
        other = replace(self, member=self.member.removesuffix(self.name) + name)
        return other if other in _members(self.path) else None

    @contextmanager
    def open_bytes(self) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            raw: IO[bytes] = stack.enter_context(self.path.open("rb"))
            stack.enter_context(_naming_damage(self))
            if self.member:
                raw = stack.enter_context(stack.enter_context(zipfile.ZipFile(raw)).open(self.member))
            unpack = UNPACKERS.get(Path(self.name).suffix.lower())
            yield stack.enter_context(unpack(raw)) if unpack else raw

    @contextmanager
    def open_text(self, options: FileOptions) -> Iterator[IO[str]]:
        with self.open_bytes() as raw:
            if self.is_workbook:
                yield io.StringIO(_sheet_as_csv(self, raw.read(), options.sheet), newline="")
                return
            stream = _databento_as_csv(self, raw) if self.name.lower().endswith(DATABENTO) else raw
            try:
                text = io.TextIOWrapper(stream, options.encoding, errors="replace", newline="")
            except LookupError as error:
                raise InputError(f"Unknown encoding {options.encoding!r}. Try utf-16 or cp1252.") from error
            with text:
                yield _as_json_lines(self, text) if self._is_json_array() else text

    def _is_json_array(self) -> bool:
        if ".json" not in self.name.lower():
            return False
        with self.open_bytes() as raw:
            return raw.read(100).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[")


def next_line(text: IO[str], source: Source) -> str:
    line = text.readline(LONGEST_LINE + 2)
    if len(line.rstrip("\r\n")) > LONGEST_LINE:
        raise InputError(
            f"{source} has a line of over {LONGEST_LINE:,} characters, so it is no table of rows."
        )
    return line


def find_sources(paths: Paths) -> list[Source]:
    """The files that `paths` name, once each; those of a glob or folder in order of name."""
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    if not isinstance(listed, Iterable) or hasattr(listed, "columns") or hasattr(listed, "read"):
        raise InputError(f"Give a path, a glob or a list of paths, not a {type(paths).__name__}.")
    files = {file.resolve(): file for path in listed for file in expand(Path(path).expanduser())}
    if not files:
        raise InputError("No file was given.")
    return [source for file in files.values() for source in _members(file)]


def describe_paths(paths: Paths) -> str:
    return str(paths) if isinstance(paths, str | os.PathLike) else some(list(paths))


def expand(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    pattern = os.path.join(glob.escape(str(path)), "*") if path.is_dir() else str(path)
    found = [Path(name) for name in sorted(glob.glob(pattern, recursive=True)) if os.path.isfile(name)]
    if not found:
        raise InputError(f"No file matches {path}. Check the path.")
    return found


def _members(path: Path) -> list[Source]:
    if path.suffix.lower() != ".zip":
        return [Source(path)]
    with Source(path).open_bytes() as raw, zipfile.ZipFile(raw) as archive:
        files = [entry for entry in archive.infolist() if not entry.is_dir()]
    if any(entry.flag_bits & 1 for entry in files):
        raise InputError(f"{path} is encrypted. Unpack it first.")
    names = sorted(entry.filename for entry in files if not Path(entry.filename).name.startswith("."))
    if not names:
        raise InputError(f"{path} is an empty archive.")
    # Vendors pack a readme or a status report beside their tables.
    return [Source(path, name) for name in [name for name in names if ".csv" in name.lower()] or names]


@contextmanager
def _naming_damage(source: Source) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise InputError(f"{source} is damaged or cut short ({error}). Fetch it again.") from error


def _as_json_lines(source: Source, text: IO[str]) -> IO[str]:
    content = text.read(LARGEST_JSON_ARRAY)
    try:
        if text.read(1):
            raise ValueError(f"over {LARGEST_JSON_ARRAY:,} characters must have one object on each line")
        return io.StringIO("\n".join(map(json.dumps, json.loads(content))))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} cannot be read as a JSON array: {error}.") from error


def _sheet_as_csv(source: Source, workbook: bytes, sheet: str | int) -> str:
    import fastexcel

    try:
        cells = fastexcel.read_excel(workbook).load_sheet(
            sheet, header_row=None, skip_rows=0, dtypes="string"
        )
        return cells.to_pandas().to_csv(header=False, index=False)
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{source} is damaged or has no sheet {sheet!r}: {cause}.") from error


def _databento_as_csv(source: Source, raw: IO[bytes]) -> IO[bytes]:
    try:
        import databento_dbn as dbn
    except ImportError as error:
        raise InputError(f"{source} needs Databento's library: pip install 'nsmm-jax[databento]'.") from error

    with ExitStack() as on_failure:
        table = on_failure.enter_context(tempfile.TemporaryFile())
        transcoder = dbn.Transcoder(table, dbn.Encoding("csv"), dbn.Compression("none"), pretty_ts=False)
        try:
            shutil.copyfileobj(raw, transcoder)
            transcoder.flush()
        except dbn.DBNError as error:
            raise OSError(error) from error
        if transcoder.buffer():
            raise EOFError("the last record is incomplete")
        table.seek(0)
        on_failure.pop_all()
    return table

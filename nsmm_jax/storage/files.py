"""What saved fits, panels and reports share: files that are replaced whole, and fingerprints."""

import hashlib
import os
import shutil
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from nsmm_jax.data.frames import column
from nsmm_jax.data.markets import nanoseconds
from nsmm_jax.runtime.errors import InputError

PathLike = str | os.PathLike[str]


def writable(path: PathLike) -> Path:
    """The file that `path` names. Call it before long work, so that a mistyped path costs nothing."""
    file = Path(path).expanduser().resolve()
    if file.exists() and not file.is_file():
        raise InputError(f"{path} is a folder or a device. Give the name of a file.")
    if not file.parent.is_dir():
        raise InputError(f"There is no folder {file.parent} to hold {file.name}. Make it first.")
    if file.exists() and not os.access(file, os.W_OK):
        raise InputError(f"{path} is read-only. Write to another file.")
    require_writable_folder(file.parent)
    return file


def require_writable_folder(folder: Path) -> None:
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"The folder {folder} cannot be written ({error.strerror}). Name another."
        ) from error


def write_whole(path: PathLike, content: bytes | memoryview | str) -> None:
    """Whatever goes wrong, `path` holds either all of its old content or all of the new."""
    file = writable(path)
    prefix = f".{hashlib.sha256(os.fsencode(file.name)).hexdigest()[:12]}-"
    data = content.encode(errors="replace") if isinstance(content, str) else content
    while not _replaced(file, file.with_name(f"{prefix}{uuid.uuid4().hex}.part"), data):
        pass
    # A save that was killed left its draft. One that is still running finds its draft gone, and starts again.
    for name in os.listdir(file.parent):
        if name.startswith(prefix) and name.endswith(".part"):
            with suppress(OSError):
                file.with_name(name).unlink()


def _replaced(file: Path, draft: Path, data: bytes | memoryview) -> bool:
    """False if another save of the same file cleared the draft away."""
    try:
        with draft.open("xb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(file, draft)
        with suppress(FileNotFoundError):
            draft.replace(file)
            return True
        return False
    finally:
        draft.unlink(missing_ok=True)


def fingerprint(trades: pd.DataFrame) -> str:
    """SHA-256 of the times as int64 nanoseconds, then the prices and any sizes as float64, little-endian."""
    digest = hashlib.sha256(np.ascontiguousarray(nanoseconds(trades["time"]), "<i8").data)
    for name in ("price", "size"):
        if name in trades:
            digest.update(np.ascontiguousarray(column(trades, name), "<f8").data)
    return digest.hexdigest()

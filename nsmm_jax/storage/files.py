"""What saved fits, panels and reports share: files that are replaced whole, and fingerprints."""

import hashlib
import os
import shutil
import uuid
from pathlib import Path

import numpy as np
import pandas as pd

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
    return file


def write_whole(path: PathLike, content: bytes | memoryview | str) -> None:
    """Whatever goes wrong, `path` holds either all of its old content or all of the new."""
    file = writable(path)
    draft = file.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as stream:
            stream.write(content.encode(errors="replace") if isinstance(content, str) else content)
            stream.flush()
            os.fsync(stream.fileno())
        if file.exists():
            shutil.copymode(file, draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def fingerprint(trades: pd.DataFrame) -> str:
    """SHA-256 of the times as int64 nanoseconds, then the prices and any sizes as float64, little-endian."""
    digest = hashlib.sha256(np.ascontiguousarray(nanoseconds(trades["time"]), "<i8").data)
    for name in ("price", "size"):
        if name in trades:
            numbers = pd.to_numeric(trades[name], errors="coerce").to_numpy(float, na_value=np.nan)
            digest.update(np.ascontiguousarray(numbers, "<f8").data)
    return digest.hexdigest()

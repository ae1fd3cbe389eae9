"""A fit as a NetCDF file, and back. The file holds numbers and text only, so opening one runs no code."""

import hashlib
import io
import json
from importlib.metadata import version
from pathlib import Path

import numpy as np
import xarray as xr

from nsmm_jax.fitting.result import Fit
from nsmm_jax.models.base import BaseModel
from nsmm_jax.runtime.errors import InputError
from nsmm_jax.runtime.precision import float64
from nsmm_jax.storage.files import PathLike, write_whole
from nsmm_jax.storage.migrations import from_version_1
from nsmm_jax.storage.own_models import with_model
from nsmm_jax.storage.schema import from_dataset, to_dataset

FORMAT = "nsmm_jax fit"
FORMAT_VERSION = 2
# HDF5 can loop for ever on a damaged file, so this and a digest of the bytes follow the file's end.
SEAL = b"nsmm_jax sha256:"
WORTH_COMPRESSING = 500  # numbers


@float64
def save(fit: Fit, path: PathLike) -> None:
    file = to_dataset(fit)
    file.attrs |= {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": f"nsmm_jax {version('nsmm-jax')}",
    }
    file.attrs["checksum"] = checksum(file)
    packed = {"zlib": True, "complevel": 1, "shuffle": True}
    encoding = {name: packed for name, column in file.data_vars.items() if column.size > WORTH_COMPRESSING}
    content = io.BytesIO()
    file.to_netcdf(content, engine="h5netcdf", encoding=encoding)
    write_whole(path, content.getvalue() + SEAL + hashlib.sha256(content.getbuffer()).digest())


@float64
def load(path: PathLike, model: BaseModel | None = None) -> Fit:
    """The fit that `Fit.save` wrote, in this release or any earlier one. It needs no other file.

    A fit of a model of one's own has its summary, draws and trades. Give that `model` for the rest.
    """
    if not Path(path).expanduser().is_file():
        raise InputError(f"There is no file {path}. Give the path of a fit that Fit.save wrote.")
    content = Path(path).expanduser().read_bytes()
    remedy = "Copy it again, or fit the trades and save them anew."
    end = content.rfind(SEAL, -len(SEAL) - hashlib.sha256().digest_size)
    if end >= 0 and content[end + len(SEAL) :] != hashlib.sha256(content[:end]).digest():
        raise InputError(f"{path} is damaged: its bytes have changed since it was saved. {remedy}")
    try:
        file = xr.load_dataset(io.BytesIO(content), engine="h5netcdf", decode_cf=False)
    except Exception as error:  # HDF5 reports damage under many types
        raise InputError(f"{path} is damaged, cut short or not NetCDF ({error}). {remedy}") from error
    if str(file.attrs.get("format")) != FORMAT:
        raise InputError(f"{path} is not a saved fit, or is damaged. Give a file that Fit.save wrote.")
    found = file.attrs.get("format_version")
    if isinstance(found, int | np.integer) and found > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {found}, which is newer than the {FORMAT_VERSION} that this "
            "release reads. Upgrade nsmm_jax."
        )
    if str(file.attrs.get("checksum")) != checksum(file):
        raise InputError(f"{path} is damaged or was edited: it does not match its checksum. {remedy}")
    try:
        fit = from_dataset(from_version_1(file) if found == 1 else file)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} holds a fit that this release cannot use: {error}. Upgrade nsmm_jax."
        ) from error
    return fit if model is None else with_model(fit, model)


def checksum(file: xr.Dataset) -> str:
    """SHA-256 of the contents, which also vouches for a copy that another program laid out anew."""
    attributes = {str(name): str(value) for name, value in file.attrs.items() if name != "checksum"}
    digest = hashlib.sha256(json.dumps(attributes, sort_keys=True).encode())
    for name in sorted(map(str, file.variables)):
        values = file[name].values
        digest.update(json.dumps([name, values.shape]).encode())
        if values.dtype.kind in "iuf" and values.size:
            digest.update(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).data)
        else:
            digest.update(json.dumps([str(text) for text in values.flat]).encode())
    return digest.hexdigest()

"""The types of arguments that name files. `main` guards all that have them, before the command runs.

parser.add_argument("--values", type=Output, metavar="CSV")
parser.add_argument("--out", type=output_folder("table.csv", "*.png"), metavar="FOLDER")
"""

import argparse
import contextlib
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from nsmm_jax.runtime.errors import InputError


class Input(str):
    """A file, folder or glob that the command reads."""


class Output(str):
    """A file that the command writes."""


class OutputFolder(NamedTuple):
    patterns: tuple[str, ...]
    is_result: Callable[[Path, Path], bool]
    path: Path


def output_folder(
    *patterns: str, is_result: Callable[[Path, Path], bool] = lambda folder, file: False
) -> Callable[[str], OutputFolder]:
    """A folder that gets files with names like `patterns`. `is_result` is as for the guard's `Folder`."""
    return lambda text: OutputFolder(patterns, is_result, Path(text).expanduser())


def file_or_stream(text: str) -> str:
    """An `Output`, or a pipe or device such as /dev/stdout, which has nothing to lose."""
    return text if Path(text).is_fifo() or Path(text).is_char_device() else Output(text)


def figure_path(text: str) -> Output:
    """For `--figure`, so that a format that Matplotlib lacks is refused before the work."""
    if not text.lower().endswith((".png", ".pdf", ".svg", ".jpg")):
        raise argparse.ArgumentTypeError("give a name that ends in .png, .pdf, .svg or .jpg")
    return Output(os.path.expanduser(text))


def guard_paths(args: argparse.Namespace) -> None:
    settings = [one for given in vars(args).values() for one in (given if type(given) is list else [given])]
    files = [setting for setting in settings if isinstance(setting, Output)]
    folders = [setting for setting in settings if isinstance(setting, OutputFolder)]
    if not files and not folders:
        return
    from nsmm_jax.data.readers.files import files_read
    from nsmm_jax.storage.guard import Folder, guard

    inputs: list[Path] = []
    for setting in settings:
        if isinstance(setting, Input):
            with contextlib.suppress(InputError):  # its reader will say that nothing matches
                inputs += files_read(setting)
    guard(
        inputs, files, [Folder(f.path, f.patterns, functools.partial(f.is_result, f.path)) for f in folders]
    )

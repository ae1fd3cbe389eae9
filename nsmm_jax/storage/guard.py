"""Before any work: can every output be written, and would one replace an input or another output?"""

import fnmatch
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from nsmm_jax.runtime.errors import InputError
from nsmm_jax.storage.files import PathLike, require_writable_folder, writable


@dataclass(frozen=True)
class Folder:
    """A folder that will be made if need be, and the globs of the files that may be written into it."""

    path: Path
    patterns: Sequence[str]
    # Whether a file there is an earlier run's result, which the work will not read.
    is_result: Callable[[Path], bool] = lambda file: False

    def present(self) -> list[Path]:
        return [file for pattern in self.patterns for file in self.path.glob(pattern)]

    def claims(self, file: Path) -> bool:
        """Whether the resolved `file` is this folder, a folder of its files, or could be one of them."""
        root = self.path.resolve()
        places = [root / pattern for pattern in self.patterns]
        return file == root or any(
            file == place.parent or (file.parent == place.parent and fnmatch.fnmatch(file.name, place.name))
            for place in places
        )


def guard(inputs: Iterable[Path], files: Sequence[PathLike] = (), folders: Sequence[Folder] = ()) -> None:
    """Refuse the outputs `files` and `folders` if anything would be lost. Then make the folders."""
    read = {_identity(file) for file in inputs}
    targets = [Path(file).expanduser() for file in files]
    for target in targets:
        if any(folder.claims(target.resolve()) for folder in folders):
            raise InputError(f"{target} would be written twice. Give each output a name of its own.")
    for folder in folders:
        targets += [file for file in folder.present() if not folder.is_result(file)]
    written = set()
    for target in targets:
        if (identity := _identity(target)) in read:
            raise InputError(
                f"{target} is one of the input files, and would be lost. Write to another place."
            )
        if identity in written:
            raise InputError(f"{target} would be written twice. Give each output a name of its own.")
        written.add(identity)
    for folder in folders:
        try:
            folder.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"{folder.path} cannot hold results ({error.strerror}). Name a folder."
            ) from error
        require_writable_folder(folder.path)
    for target in targets:
        writable(target)


def _identity(file: Path) -> object:
    """The same for every name of one file, through symbolic and hard links."""
    if not file.exists():
        return file.resolve()
    status = file.stat()
    return status.st_dev, status.st_ino

"""What a panel writes into its folder, and how a later run knows those files from the user's."""

import re
from pathlib import Path

TABLE, JOBS, TABLES = "panel.csv", "jobs", "tables"
PATTERNS = (TABLE, f"{JOBS}/*.json", f"{JOBS}/*.nc", f"{TABLES}/table*", f"{TABLES}/differences.*")
NAMES = {JOBS: r"[0-9a-f]{32}\.(json|nc)", TABLES: r"(table_\d+|tables|differences)\.(csv|md|tex)"}
TABLE_HEADER = b"file,symbol,period,"


def is_result(out: Path, file: Path) -> bool:
    """Whether an earlier run wrote `file`. A glob or a folder of inputs may reach such files."""
    out, folder = out.resolve(), file.parent.resolve()
    if folder / file.name == out / TABLE:
        return _is_panel_table(file)
    if folder.parent != out or not re.fullmatch(NAMES.get(folder.name, ""), file.name):
        return False
    # The tables are written after the panel's own.
    return folder.name == JOBS or _is_panel_table(out / TABLE)


def _is_panel_table(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return TABLE_HEADER in stream.readline(100)

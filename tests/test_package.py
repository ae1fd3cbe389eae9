import ast
import subprocess
import sys
from pathlib import Path

import nsmm_jax

LAYERS = [
    *(
        "runtime",
        "data",
        "measures",
        "models",
        "lattice",
        "posterior",
        "intraday",
        "fitting",
        "samplers",
        "storage",
    ),
    *("experiments", "volatility", "decomposition", "report", "cli"),
]
# A fit's own methods save it and hand it to ArviZ. They import those layers when called.
REACHES_UP = {"fitting/result.py": {"samplers", "storage"}}
ROOT = Path(nsmm_jax.__file__).parent


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_run_one_way():
    for rank, layer in enumerate(LAYERS):
        for path in (ROOT / layer).rglob("*.py"):
            used = {name.split(".")[1] for name in imports(path) if name.startswith("nsmm_jax.")}
            allowed = REACHES_UP.get(path.relative_to(ROOT).as_posix(), set())
            assert used & set(LAYERS[rank + 1 :]) <= allowed, path


def test_data_needs_no_jax_and_the_lattice_knows_no_model():
    assert not [
        path for path in (ROOT / "data").rglob("*.py") if any(n.startswith("jax") for n in imports(path))
    ]
    used = {
        name.split(".")[2]
        for path in (ROOT / "lattice").glob("*.py")
        for name in imports(path)
        if ".models." in name
    }
    assert used == {"base", "model"}


def test_the_package_and_the_commands_help_import_nothing_heavy():
    code = "import sys, nsmm_jax.cli as cli; cli.build_parser(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"jax", "numpy", "pandas"} & set(loaded.split())


def test_every_public_name_exists():
    assert all(hasattr(nsmm_jax, name) for name in nsmm_jax.__all__)

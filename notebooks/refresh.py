"""Run the notebooks and store their outputs, small: python notebooks/refresh.py [NOTEBOOK ...]"""

import base64
import io
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image


def shrunk(encoded: str) -> str:
    image, content = Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGB"), io.BytesIO()
    image.thumbnail((1200, 1200))
    image.quantize(128, Image.Quantize.FASTOCTREE).save(content, "png", optimize=True)
    return base64.b64encode(content.getvalue()).decode()


def refresh(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        NotebookClient(notebook, record_timing=False, coalesce_streams=True).execute(cwd=folder)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            # Progress is written to standard error.
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
        for data in (output.get("data", {}) for output in cell.get("outputs", [])):
            if "image/png" in data:
                data["image/png"] = shrunk(data["image/png"])
            if "text/html" in data:
                del data["text/plain"]
    notebook.metadata.language_info = {"name": "python"}
    nbformat.write(notebook, path)
    print(f"{path.name}: {path.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    for notebook_path in map(Path, sys.argv[1:] or sorted(Path(__file__).parent.glob("*.ipynb"))):
        refresh(notebook_path)

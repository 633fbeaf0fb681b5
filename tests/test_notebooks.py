"""Each notebook ends by asserting what its text claims."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted(Path(__file__).parents[1].glob("notebooks/*.ipynb"))


@pytest.mark.parametrize("file", NOTEBOOKS, ids=lambda file: file.stem)
def test_a_notebook_runs(file, tmp_path, environment):
    notebook = nbformat.read(file, as_version=4)
    NotebookClient(notebook, timeout=900).execute(cwd=tmp_path, env=environment)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert "assert " in cells[-1].source
    assert cells[-1].execution_count == len(cells)

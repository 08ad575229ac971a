"""The example notebooks, run by a real kernel."""

import os
from pathlib import Path

import pytest

if not os.environ.get("CI"):
    pytest.importorskip("nbclient")

EXAMPLES = Path(__file__).parents[2] / "examples"
SHOWN = {
    "table_through_dice": ["<b>fault</b>", "decimal point had slipped", "look swapped"],
    "log_to_incidents": ["00:00 to 23:59 has 3 incidents", "valve was too high", "temperature drifted up"],
}


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_and_shows_what_it_promises(path, tmp_path):
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "Commit notebooks without their outputs."
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    html = "".join(output.get("data", {}).get("text/html", "") for output in outputs)
    assert [text for text in SHOWN[path.stem] if text not in html] == []
    assert not [output["text"] for output in outputs if "Warning" in output.get("text", "")]
    assert sum("image/png" in output.get("data", {}) for output in notebook.cells[-1].outputs) == 1
    assert len(list(tmp_path.glob("*.html"))) == 1

import re

import nbformat
import pytest

from docs.scripts.examples import NOTEBOOKS, run_notebook


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def kinds_of_output(notebook):
    return [{output.output_type for output in cell.outputs} for cell in code_cells(notebook)]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_saved_with_small_outputs_that_name_no_path(path):
    cells = code_cells(nbformat.read(path, as_version=4))
    outputs = [output for cell in cells for output in cell.outputs]
    texts = [output.get("text") or output.data["text/plain"] for output in outputs]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not [text for text in texts if re.search(r"(?<![\w.])/\w+/|[A-Z]:\\", text)]
    assert path.stat().st_size < 200_000


def test_the_notebooks_run_without_warnings_and_show_what_was_saved():
    # One kernel serves all, since importing the libraries costs more than running a notebook.
    joined = nbformat.v4.new_notebook()
    for path in NOTEBOOKS:
        joined.cells.append(nbformat.v4.new_code_cell("%reset -f"))
        joined.cells += code_cells(nbformat.read(path, as_version=4))
    saved = kinds_of_output(joined)
    outputs = [output for cell in run_notebook(joined).cells for output in cell.outputs]
    assert not [output.text for output in outputs if "Warning" in output.get("text", "")]
    assert kinds_of_output(joined) == saved

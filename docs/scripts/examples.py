"""Run the examples of the pages and the notebooks, and write their outputs into them.

    python -m docs.scripts.examples [PAGE_OR_NOTEBOOK ...]

A `text` block right after a `python` or `sh` block shows what that block prints. The tests run
every block through `run_page`, and compare.
"""

import contextlib
import io
import re
import shlex
import sys
import tempfile
import textwrap
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from tvrepair.cli import main

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
EXAMPLE = re.compile(
    r"```(?P<language>python|sh)\n(?P<code>.*?)```(\n\n```text\n(?P<shown>.*?)```)?", re.DOTALL
)


def run_page(text):
    """Each example with what it printed. They share their names and an empty folder."""
    names, results = {}, []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for example in EXAMPLE.finditer(text):
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                if example["language"] == "python":
                    exec(example["code"], names)
                else:
                    run_commands(example["code"])
            results.append((example, wrapped(printed.getvalue())))
    return results


def wrapped(printed):
    """Long sentences are wrapped, and the lines of tables stay whole."""
    lines = printed.strip("\n").splitlines()
    return "".join(f"{line if '  ' in line else textwrap.fill(line, 96)}\n" for line in lines)


def run_commands(block):
    """Other commands install the package or run the benchmarks, which CI does by itself."""
    for line in block.replace("\\\n", "").splitlines():
        if line.startswith("tvrepair "):
            try:
                main(shlex.split(line, comments=True)[1:])
            except SystemExit as stop:
                if stop.code:
                    raise RuntimeError(f"Exit status {stop.code}: {line}") from None


def run_notebook(notebook):
    with tempfile.TemporaryDirectory() as folder:
        resources = {"metadata": {"path": folder}}
        return NotebookClient(notebook, record_timing=False, resources=resources).execute()


def refresh_page(path):
    text = path.read_text("utf-8")
    for example, printed in reversed(run_page(text)):
        if example["shown"] is not None:
            text = text[: example.start("shown")] + printed + text[example.end("shown") :]
    path.write_text(text, "utf-8")


def refresh_notebook(path):
    notebook = run_notebook(nbformat.read(path, as_version=4))
    notebook.metadata.language_info = {"name": "python"}
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for path in [Path(name) for name in sys.argv[1:]] or PAGES + NOTEBOOKS:
        print(path.name, file=sys.stderr)
        if path.suffix == ".ipynb":
            refresh_notebook(path)
        else:
            refresh_page(path)

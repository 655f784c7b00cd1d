"""MkDocs hooks. Pages are written to read well on a code host, and these adapt them to the site.

Notebooks, the commands' help and the project's top pages are added, links to them are redirected,
and a link to a benchmark's table that stands alone on its line is replaced by that table. A
docstring that comes out badly is a warning, which fails a strict build.
"""

import base64
import html
import json
import logging
import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File
from typer.main import get_command
from typer.testing import CliRunner

from tvrepair.cli.app import app

ROOT = Path(__file__).parents[2]
TOP_PAGES = ["CHANGELOG.md", "CONTRIBUTING.md"]
PANDAS_STYLES = re.compile(r'<style.*?</style>| border="1" class="dataframe"', re.DOTALL)
FAULTS = {
    "raw backticks": r"^.*`.*$",
    "an unwrapped signature": r"^\w+\(.{110,}\)$",
    "an empty entry": r'([^<>]*)</code>[^<]*(?:</b>[^<]*)?<div class="doc-md-[^>]*>\s*</div>',
}


def on_files(files, config):
    made = {name: (ROOT / name).read_text("utf-8") for name in TOP_PAGES}
    made["reference/commands.md"] = commands_page()
    for path in sorted(ROOT.glob("notebooks/*.ipynb")):
        made |= notebook_files(path)
    for name, content in made.items():
        files.append(File.generated(config, name, content=content))
    return files


def commands_page():
    blocks = ["# Commands"]
    for name in get_command(app).commands:
        shown = CliRunner().invoke(app, [name, "--help"], prog_name="tvrepair", terminal_width=100)
        blocks += [f"## tvrepair {name}", f"```text\n{shown.output}```"]
    return "\n\n".join(blocks)


def notebook_files(path):
    """A notebook's page and pictures by name, from the outputs that are saved in it."""
    blocks, pictures = [], {}
    for cell in json.loads(path.read_text("utf-8"))["cells"]:
        source = "".join(cell["source"])
        blocks.append(f"```python\n{source}\n```" if cell["cell_type"] == "code" else source)
        for output in cell.get("outputs", []):
            data = output.get("data", {"text/plain": output.get("text")})
            if "image/png" in data:
                name = f"{path.stem}-{len(pictures) + 1}.png"
                pictures[f"notebooks/{name}"] = base64.b64decode(data["image/png"])
                blocks.append(f"![The figure that this code draws]({name})")
            elif "text/html" in data:
                table = PANDAS_STYLES.sub("", "".join(data["text/html"]))
                blocks.append(f'<div class="output">{table}</div>')
            else:
                text = "".join(data["text/plain"]).strip("\n")
                blocks.append(f"```text\n{text}\n```")
    return {f"notebooks/{path.stem}.md": "\n\n".join(blocks), **pictures}


def on_page_markdown(markdown, page, **_):
    name = page.file.src_uri
    folder = posixpath.dirname(name if page.file.generated_by else f"docs/{name}")

    def redirected(link):
        target = posixpath.normpath(posixpath.join(folder, link[1]))
        on_site = target.removeprefix("docs/").replace(".ipynb", ".md")
        return f"]({posixpath.relpath(on_site, posixpath.dirname(name) or '.')}"

    markdown = re.sub(r"^\[(.*)\]\((tables/.*\.md)\)$", included, markdown, flags=re.MULTILINE)
    return re.sub(r"\]\((?!http)([^)#]+)", redirected, markdown)


def on_page_content(content, page, **_):
    if page.file.src_uri.startswith("reference/") and not page.file.generated_by:
        text = html.unescape(re.sub(r"<[^>]*>", "", content))
        for fault, pattern in FAULTS.items():
            for found in re.findall(pattern, content if "<" in pattern else text, re.MULTILINE):
                logging.getLogger("mkdocs").warning(f"{page.file.src_uri}: {fault}: {found}")


def included(link):
    title, path = link[1], ROOT / "docs" / link[2]
    table = path.read_text("utf-8") if path.exists() else "The benchmark has not been run."
    return f"**{title}**\n\n{table}"

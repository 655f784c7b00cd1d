"""The manual's examples run, its links lead somewhere and its reference is complete."""

import inspect
import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest

import tvrepair
from tvrepair.cli import main

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def examples(page):
    return re.findall(r"```(python|sh)\n(.*?)```", PAGES[page].read_text("utf-8"), re.DOTALL)


def run_shell(block):
    for command in re.split(r"\n(?=tvrepair |python)", block.replace("\\\n", "")):
        words = shlex.split(command, comments=True)
        if words[:2] == ["python", "-c"]:
            exec(words[2], {})
        elif words[0] == "tvrepair":  # the rest install the package or run the benchmarks
            with pytest.raises(SystemExit) as stop:
                main(words[1:])
            assert stop.value.code == 0, command


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)])
@pytest.mark.filterwarnings("ignore::tvrepair.errors.RepairWarning")
def test_the_examples_run(page, tmp_path, monkeypatch):
    from tvrepair.datasets import load_adult

    monkeypatch.chdir(tmp_path)
    load_adult("test").drop(columns="fnlwgt").to_csv("in.csv", index=False)
    names = {}
    for language, block in examples(page):
        if language == "python":
            exec(compile(block, page, "exec"), names)
        else:
            run_shell(block)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    path = PAGES[page]
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_reference_names_everything_public():
    words = set(re.findall(r"\w+", PAGES["api.md"].read_text("utf-8")))
    public = set(tvrepair.__all__)
    for name in tvrepair.__all__:
        public |= set(inspect.signature(getattr(tvrepair, name)).parameters)
    for module in ("bounds", "transfer", "lp", "datasets", "report"):
        public |= set(import_module(f"tvrepair.{module}").__all__)
    public |= {name for name in vars(tvrepair.TVRepair) if not re.match("_|set_.*_request", name)}
    assert public - words == set()

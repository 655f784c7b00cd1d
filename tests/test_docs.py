"""The manual's examples print what it shows, its links work and its reference is whole."""

import doctest
import inspect
import re
from importlib import import_module

import pytest

import tvrepair
from docs.scripts.examples import EXAMPLE, PAGES, ROOT, run_page

TEXTS = {path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in PAGES}
WITH_DOCTESTS = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in sorted(ROOT.glob("tvrepair/**/*.py"))
    if ">>> " in path.read_text("utf-8")
]
NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?%?")


def is_close(shown, printed):
    """Within what another version of a library can change, by growing other trees or draws."""
    first, second = (float(number.replace(",", "").rstrip("%")) for number in (shown, printed))
    if shown.endswith("%"):
        return abs(first - second) <= 2
    return abs(first - second) <= max(0.03, 0.1 * first)


def reads_alike(shown, printed):
    words = [NUMBER.sub("#", text).split() for text in (shown, printed)]
    numbers = [NUMBER.findall(text) for text in (shown, printed)]
    return words[0] == words[1] and all(map(is_close, *numbers))


def test_outputs_may_differ_only_a_little_and_only_in_numbers():
    shown = "Accuracy  84.9% on 16,281 rows, gap 0.051"
    assert reads_alike(shown, "Accuracy 85.2% on 16,281 rows, gap 0.06")
    for old, new in [("84.9", "81.0"), ("16,281", "1,281"), ("0.051", "0.1"), ("gap", "bound")]:
        assert not reads_alike(shown, shown.replace(old, new))


@pytest.mark.parametrize("page", [page for page, text in TEXTS.items() if EXAMPLE.search(text)])
@pytest.mark.filterwarnings("error::tvrepair.errors.RepairWarning")
def test_the_examples_print_what_the_page_shows(page):
    for example, printed in run_page(TEXTS[page]):
        if example["shown"] is not None:
            assert reads_alike(example["shown"], printed), (
                f"It now prints:\n{printed}\nRun: python -m docs.scripts.examples {page}"
            )


@pytest.mark.parametrize("module", WITH_DOCTESTS)
def test_the_examples_in_docstrings(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(import_module(module))
    assert attempted and not failed


@pytest.mark.parametrize("page", TEXTS)
def test_links_lead_to_files_and_headings(page):
    path = ROOT / page
    for target, anchor in re.findall(r"\]\((?!http|tables/)([^)#]*)#?([^)]*)\)", TEXTS[page]):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_measured_figures_come_from_the_benchmarks():
    linked = set(
        re.findall(r"\]\((tables/.*?)\)", TEXTS["docs/quality.md"] + TEXTS["docs/performance.md"])
    )
    assert not [name for name in linked if f"docs/{name}" not in TEXTS]
    figures = TEXTS["README.md"].partition("## Figures")[2].partition("\n## ")[0]
    rows = [line for line in figures.splitlines() if line.startswith("|")]
    measured = {line for name in linked for line in TEXTS[f"docs/{name}"].splitlines()}
    assert rows and set(rows) <= measured


@pytest.mark.parametrize("name", tvrepair.__all__)
def test_a_public_name_is_in_the_reference_with_an_example(name):
    assert any(f"::: tvrepair.{name}\n" in text for text in TEXTS.values())
    assert ">>> " in getattr(tvrepair, name).__doc__


@pytest.mark.parametrize("name", ["SwapRepair", "TVRepair", "PrivateRepair"])
def test_a_repair_describes_each_parameter(name):
    repair = getattr(tvrepair, name)
    entries = re.findall(r"^([\w, ]+?)(?: : .*)?$", inspect.getdoc(repair), re.MULTILINE)
    assert set(inspect.signature(repair).parameters) <= set(", ".join(entries).split(", "))

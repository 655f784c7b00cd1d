"""Open reports in headless Chromium, and ask it what a reader would see on a screen and in print.

A browser is slow to start, so each run shows every kind of report.
"""

import html
import json
import os
import re
import shutil
import subprocess
import unicodedata
from collections import Counter

import pytest
from pypdf import PdfReader

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
BROWSER = next(filter(None, map(shutil.which, BROWSERS)), None)
pytestmark = pytest.mark.skipif(BROWSER is None, reason="no Chromium on PATH")

PHONE, DESK = 360, 1100
NUMBER = r"\d[\d,]*(?:\.\d+)?%?"
PROBE = """<script>addEventListener("load", () => {
  const seen = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument, all = (selector) => [...page.querySelectorAll(selector)];
    const walker = page.createTreeWalker(page.body, NodeFilter.SHOW_TEXT), broken = [];
    while (walker.nextNode()) {
      const node = walker.currentNode, range = page.createRange();
      if (node.parentNode.closest("thead")) continue;
      for (const found of node.data.matchAll(/NUMBER/g)) {
        range.setStart(node, found.index);
        range.setEnd(node, found.index + found[0].length);
        const boxes = [...range.getClientRects()];
        if (boxes.length != 1 || boxes[0].right > frame.width) broken.push(found[0]);
      }
    }
    seen[frame.name] = {
      broken,
      text: page.body.innerText,
      tags: all("*").map((element) => element.localName),
      addresses: all("[src], [href]").map((e) => e.getAttribute("src") ?? e.getAttribute("href")),
      anchors: all("[id]").map((element) => "#" + element.id),
      pictures: all("img").map((picture) => picture.naturalWidth),
      overflow: page.documentElement.scrollWidth - frame.width,
      bars: all("table:has(.bar)").map((table) => [...table.querySelectorAll(".bar span")].map(
        (bar) => [bar.firstChild.getBoundingClientRect().width, bar.innerText])),
    };
  }
  document.body.textContent = JSON.stringify(seen);
})</script>""".replace("NUMBER", NUMBER)


def browse(path, action):
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --hide-scrollbars --no-pdf-header-footer"
    )
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    profile = f"--user-data-dir={path.parent / 'profile'}"
    command = [BROWSER, *flags.split(), *as_root, profile, action, path.as_uri()]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=240, check=True)


@pytest.fixture(scope="module")
def screens(every_page, tmp_path_factory):
    frames = []
    for kind, path in every_page.items():
        # The page forbids all scripts. Without that rule, escaping alone is tested.
        page, rules = re.subn(
            r"<meta http-equiv.*default-src 'none'.*", "", path.read_text("utf-8")
        )
        assert rules == 1
        for width in (PHONE, DESK):
            frames.append(
                f'<iframe name="{kind} {width}" width={width} srcdoc="{html.escape(page)}">'
            )
    path = tmp_path_factory.mktemp("screens") / "all.html"
    path.write_text(
        f"<meta charset=utf-8><body>{'</iframe>'.join(frames)}</iframe>{PROBE}", "utf-8"
    )
    dom = browse(path, "--dump-dom").stdout
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.S)[1]))


@pytest.fixture(scope="module")
def printed(every_page, tmp_path_factory):
    """Each report's sheets of A4."""
    pages = [path.read_text("utf-8").partition("<body>") for path in every_page.values()]
    style = "<style>@page { size: A4 } header { break-before: page }</style>"
    path = tmp_path_factory.mktemp("print") / "all.html"
    path.write_text(pages[0][0] + style + "".join(page[2] for page in pages), "utf-8")
    browse(path, f"--print-to-pdf={path.with_suffix('.pdf')}")
    reports = []
    for sheet in PdfReader(path.with_suffix(".pdf")).pages:
        reports += [[]] * ("What was examined" in sheet.extract_text())
        reports[-1].append(sheet)
    return dict(zip(every_page, reports, strict=True))


def test_names_stay_text_and_the_page_loads_nothing(screens, awkward, kind):
    page = screens[f"{kind} {DESK}"]
    for text in (awkward["column"], awkward["group"], awkward["long"], r"left\u202eright\udcff"):
        assert text in page["text"]
    if kind in ("cells", "swap", "comparison"):
        assert awkward["value"] in page["text"] and awkward["kept"] in page["text"]
    assert not {"marquee", "script"} & set(page["tags"])
    assert len(page["pictures"]) == (kind in ("cells", "audit", "search")) and all(page["pictures"])
    assert all(to in page["anchors"] or to.startswith("data:") for to in page["addresses"])


@pytest.mark.parametrize("width", [PHONE, DESK])
def test_no_number_is_broken_hidden_or_off_the_screen(screens, kind, width):
    page = screens[f"{kind} {width}"]
    assert page["broken"] == [] and page["overflow"] <= 0


@pytest.mark.parametrize("width", [PHONE, DESK])
@pytest.mark.parametrize("kind", ["cells", "swap", "comparison", "labels", "model"])
def test_each_bar_is_as_long_as_its_number(screens, kind, width):
    tables = screens[f"{kind} {width}"]["bars"]
    assert tables
    for table in tables:
        bars = [(length, float(text.strip("<>%\n "))) for length, text in table]
        longest, largest = max(bars)
        assert longest > 40
        for length, number in bars:
            assert length == pytest.approx(
                longest * number / largest, abs=1.5 + longest / largest / 10
            )


def test_print_has_every_word_and_number_at_full_size(screens, printed, kind):
    on_screen = screens[f"{kind} {DESK}"]["text"].partition("What was examined")[2]
    on_paper = " ".join(sheet.extract_text() for sheet in printed[kind])
    assert not Counter(re.findall(NUMBER, on_screen)) - Counter(re.findall(NUMBER, on_paper))
    # Lines break elsewhere on paper, so words are compared without their spaces and ligatures.
    letters = unicodedata.normalize("NFKC", re.sub(r"\s", "", on_paper))
    assert [word for word in on_screen.split() if word not in letters] == []
    # A page that is too wide for the paper is shrunk, and then cut off.
    sizes = []
    printed[kind][0].extract_text(
        visitor_text=lambda text, matrix, _, __, size: sizes.append(
            size * matrix[0] * ("What was examined" in text)
        )
    )
    assert max(sizes) == pytest.approx(1.3 * 11 * 0.75, abs=0.1)


def test_print_draws_the_limit_in_every_row_of_an_audit(every_page, printed):
    lines = 0
    for sheet in printed["audit"]:
        for numbers, operator in sheet.get_contents().operations:
            lines += operator == b"re" and numbers[2] == 2 and 8 < numbers[3] < 16
    assert lines == every_page["audit"].read_text("utf-8").count('class="track"') >= 20

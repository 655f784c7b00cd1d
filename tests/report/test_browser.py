"""Open reports in headless Chromium, and ask it what a reader would see."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from tvrepair import SwapRepair, TVRepair, audit, compare
from tvrepair.report import write_report

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
BROWSER = next(filter(None, map(shutil.which, BROWSERS)), None)
pytestmark = pytest.mark.skipif(BROWSER is None, reason="no Chromium on PATH")

COLUMN = "<marquee>pay</marquee> in $ or $\\x"
VALUE = '"><img src=x> $5 & $6'
GROUP = "</table><script>1</script> 女"
KEPT = "{{ 7 * 7 }} <!--"
PROBE = """<script id="probe">addEventListener("load", () => {
  document.getElementById("probe").remove();
  const all = (selector) => [...document.querySelectorAll(selector)];
  all("details").forEach((part) => { part.open = true; });
  document.body.textContent = JSON.stringify({
    text: document.body.innerText,
    headings: all(".plot th").map((cell) => cell.textContent),
    tags: all("*").map((element) => element.localName),
    addresses: all("[src], [href]").map((e) => e.getAttribute("src") ?? e.getAttribute("href")),
    anchors: all("[id]").map((element) => "#" + element.id),
    pictures: all("img").map((picture) => picture.naturalWidth),
    overflow: document.documentElement.scrollWidth - innerWidth,
    bars: all(".bars i").map((bar) => [bar.offsetWidth, bar.parentNode.innerText]),
  });
})</script>"""


def seen(path, width):
    # The page forbids all scripts. Without that rule the probe runs, and escaping alone is tested.
    page, rules = re.subn(r"<meta http-equiv.*default-src 'none'.*", "", path.read_text("utf-8"))
    assert rules == 1
    path.write_text(page.replace("</body>", f"{PROBE}</body>"), "utf-8")
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        f"--disable-component-update --disable-sync --dump-dom --window-size={width},900"
    )
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    profile = f"--user-data-dir={path.parent / 'profile'}"
    command = [BROWSER, *flags.split(), *as_root, profile, path.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom.stdout, re.S)[1]))


def with_markup(table):
    spelled = {"clerk": VALUE, "smith": "long" * 100, "g00": GROUP}
    return table.replace(spelled).rename(columns={"job": COLUMN}).assign(**{KEPT: 1})


@pytest.mark.parametrize(("groups", "width"), [(2, 1100), (6, 500)])
def test_markup_and_dollar_signs_stay_text(people, tmp_path, groups, width):
    table, test = (with_markup(people(groups=groups, seed=seed)) for seed in (0, 1))
    repair = TVRepair("group", rho=0.05, keep=[KEPT]).fit(table, "hired")
    write_report(
        tmp_path / "report.html",
        repair,
        certificate=repair.certify(test),
        frontier=repair.frontier([0, 0.1], test, "hired"),
        transfer={VALUE: repair.check_transfer(test)},
        audit=audit(table, "hired", sensitive="group"),
        settings={COLUMN: "left\u202eright\udcff"},
    )
    page = seen(tmp_path / "report.html", width)

    for text in (COLUMN, VALUE, GROUP, KEPT, r"left\u202eright\udcff", "Written with tvrepair"):
        assert text in page["text"]
    assert VALUE in page["headings"]
    assert not {"marquee", "script"} & set(page["tags"])
    assert len(page["pictures"]) == 1 and page["pictures"][0] > 0
    assert all(to in page["anchors"] or to.startswith("data:") for to in page["addresses"])
    assert page["overflow"] <= 0
    if groups == 2:
        bars = [(length, float(text.strip("<%\n "))) for length, text in page["bars"][:12]]
        longest, largest = max(bars)
        assert longest > 200
        for length, share in bars:
            assert length / longest == pytest.approx(share / largest, abs=0.01)


@pytest.mark.parametrize("subject", ["swap", "audit"])
def test_markup_stays_text_in_the_reports_of_a_swap_and_an_audit(people, tmp_path, subject):
    table = with_markup(people(600, groups=3))
    swap = SwapRepair("group", random_state=0)
    fair = swap.fit_transform(table).replace(VALUE, "other")
    comparison = compare(table, fair, sensitive="group", people=2)
    found = audit(table, sensitive=["group", COLUMN], predictions="grade", missing_group="skip")
    parts = {"repair": swap, "audit": found} if subject == "swap" else {"repair": found}
    write_report(tmp_path / "report.html", comparison=comparison, **parts)
    page = seen(tmp_path / "report.html", 500)

    assert all(text in page["text"] for text in (COLUMN, VALUE, GROUP, KEPT, "real rows"))
    assert not {"marquee", "script", "img"} & set(page["tags"])
    assert set(page["addresses"]) <= set(page["anchors"]) and page["overflow"] <= 0

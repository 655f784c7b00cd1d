import html
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import tvrepair
from tvrepair.errors import RepairWarning
from tvrepair.report import write_report

KINDS = ["cells", "shift", "swap", "comparison", "audit", "scores", "labels", "model", "search"]


def _people(rows=3000, groups=2, seed=0):
    random = np.random.default_rng(seed)
    group = random.integers(groups, size=rows)
    tilt = group / (groups - 1)
    grade = random.binomial(4, 0.3 + 0.3 * tilt)
    return pd.DataFrame(
        {
            "group": [f"g{number:02}" for number in group],
            "grade": grade,
            "job": np.array(["clerk", "smith", None])[random.binomial(2, 0.2 + 0.4 * tilt)],
            "hired": np.where(random.random(rows) < 0.2 + 0.15 * grade, "yes", "no"),
        }
    )


@pytest.fixture(scope="session")
def people():
    """Make a table whose groups differ in every column, with a label and missing values."""
    return _people


def _text(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())


class Report:
    """A written page, as its text and its tables."""

    def __init__(self, path):
        self.markup = path.read_text("utf-8").partition("<body>")[2]
        self.text = _text(self.markup)
        sections = re.findall(r'<section id="(\w+)">(.*?)</section>', self.markup, re.S)
        self.sections = {name: _text(part) for name, part in sections}
        self.verdict = _text(re.search(r'<p class="verdict.*?</p>', self.markup, re.S)[0])

    def column(self, title):
        """The entries under the first heading of this title, by their rows' names."""
        for table in re.findall(r"<table.*?</table>", self.markup, re.S):
            heading, *rows = (
                [_text(cell) for cell in re.findall(r"<t[hd][ >].*?</t[hd]>", row, re.S)]
                for row in table.split("</tr>")[:-1]
            )
            if title in heading:
                return {row[0]: row[heading.index(title)] for row in rows}
        raise KeyError(title)


@pytest.fixture
def report(tmp_path):
    """Write the report of a subject and read it, or read the one that is there."""

    def read(subject=None, path=tmp_path / "report.html", **parts):
        if subject is not None:
            write_report(path, subject, **parts)
        return Report(path)

    return read


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture(scope="session")
def awkward():
    """Names that are markup, mathematics, or too long for a line."""
    return {
        "column": "<marquee>pay</marquee> in $ or $\\x",
        "value": '"><img src=x> $5 & $6',
        "group": "</table><script>1</script> é",
        "kept": "{{ 7 * 7 }} <!--",
        "long": "Native Hawaiian and Other Pacific Islander alone, or " + "long" * 20,
    }


@pytest.fixture(scope="session")
def every_page(awkward, tmp_path_factory):
    """The path of a report of each kind, on a table with awkward names."""
    folder, column = tmp_path_factory.mktemp("reports"), awkward["column"]
    spelled = {"clerk": awkward["value"], "smith": "long" * 30}
    spelled |= {"g00": awkward["group"], "g01": awkward["long"]}

    def table(groups, seed):
        rows = _people(3000, groups, seed).replace(spelled).rename(columns={"job": column})
        noise = np.random.default_rng(seed).random(len(rows))
        return rows.assign(pay=1e5 * (rows.grade + noise), **{awkward["kept"]: 1})

    def subjects():
        few, many, new = table(2, 0), table(6, 0), table(2, 1)
        cells = tvrepair.TVRepair("group", rho=0.05, keep=[awkward["kept"]]).fit(few, "hired")
        swap = tvrepair.SwapRepair("group", random_state=0)
        changes = tvrepair.compare(many, swap.fit_transform(many), sensitive="group", people=2)
        found = tvrepair.audit(
            many.assign(half=many.index % 2),
            "hired",
            sensitive=["group", column],
            predictions="pay",
            selection_rate=0.3,
            by="half",
            pos_label="yes",
            missing_group="skip",
        )
        coded = few[["group", "grade", "pay"]].assign(job=pd.factorize(few[column])[0])
        tree = DecisionTreeClassifier(min_samples_leaf=50, random_state=0)
        goal = {"sensitive": "group", "pos_label": "yes", "random_state": 0}
        evidence = {
            "certificate": cells.certify(new),
            "frontier": cells.frontier([0, 0.1], new, "hired"),
            "audit": tvrepair.audit(few, "hired", sensitive="group"),
        }
        search = tvrepair.frontier(coded, few.hired, estimator=tree, rhos=[0.1, 0.3], **goal)
        return {
            "cells": (cells, evidence),
            "shift": (cells, {"transfer": {awkward["value"]: cells.check_transfer(new)}}),
            "swap": (swap, {"comparison": changes}),
            "comparison": (tvrepair.compare(few, cells.transform(few), sensitive="group"), {}),
            "audit": (found, {}),
            "scores": (tvrepair.ScoreRepair("group", score="pay").fit(many[["group", "pay"]]), {}),
            "labels": (tvrepair.LabelRepair(**goal).fit(coded, few.hired), {}),
            "model": (search.repair(0.3), {}),
            "search": (search, {}),
        }

    settings = {"table": "people.csv", column: "left\u202eright\udcff"}
    with warnings.catch_warnings(action="ignore", category=RepairWarning):
        for name, (subject, parts) in subjects().items():
            write_report(folder / f"{name}.html", subject, settings=settings, **parts)
    return {name: folder / f"{name}.html" for name in KINDS}

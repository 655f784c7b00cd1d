"""Choose the kind of page, and gather what the shared frame shows."""

import inspect
import platform
import reprlib
from collections.abc import Callable, Mapping
from datetime import date
from importlib.metadata import version
from typing import Any

from sklearn.utils.validation import check_is_fitted

import tvrepair
from tvrepair.analysis.audit import Audit
from tvrepair.analysis.comparison import Comparison
from tvrepair.errors import InputError
from tvrepair.report.pages import bounded, cells, labels, measured
from tvrepair.report.pages.base import Page, check_type

# By the subject's `kind`. A page takes the evidence that its function has a parameter for.
PAGES: dict[str, Callable[..., Page]] = {
    "cells": cells.describe,
    "swap": bounded.describe,
    "scores": bounded.describe,
    "labels": labels.describe,
    "label_evidence": labels.describe_changes,
    "model": labels.describe_model,
    "model_evidence": labels.describe_evidence,
    "alternatives": labels.describe_search,
    "shift": measured.describe_shift,
    "audit": measured.describe_audit,
    "comparison": measured.describe_comparison,
}
_LINES = {"table": "File", "label": "Outcome", "weight": "Weights"}  # that a setting fills
_PACKAGES = ("numpy", "scipy", "pandas", "scikit-learn", "lightgbm", "highspy", "cvxpy", "pot")
_BRIEF = reprlib.Repr()
_BRIEF.maxlist = _BRIEF.maxtuple = _BRIEF.maxdict = 200
_BRIEF.maxstring = _BRIEF.maxother = 400


def gather(
    subject: Any, evidence: dict[str, object], settings: Mapping[str, object] | None
) -> tuple[str, dict[str, object]]:
    """The name of the template, and its variables. The arguments are those of `write_report`."""
    name = type(subject).__name__
    describe = PAGES.get(getattr(type(subject), "kind", ""))
    if describe is None:
        raise InputError(
            "A report describes a fitted repair or fair model, a model's `evaluate` or `frontier`, "
            f"or a result of `audit`, `compare` or `check_transfer`; got {name}."
        )
    # The frame shows an audit beside any other subject.
    added = None if isinstance(subject, Audit) else evidence.pop("audit", None)
    check_type("audit", added, Audit, "tvrepair.audit")
    check_type("comparison", evidence.get("comparison"), Comparison, "tvrepair.compare")
    check_type("settings", settings, Mapping, "a dict")
    if extra := evidence.keys() - inspect.signature(describe).parameters.keys():
        raise InputError(f"The report of a {name} has no place for `{min(extra)}`. Leave it out.")
    parameters = {}
    if hasattr(subject, "get_params"):
        check_is_fitted(subject)
        parameters = subject.get_params(deep=False)
    template, facts = describe(subject, **evidence)
    stated = {
        _LINES.get(key, str(key)[:1].upper() + str(key)[1:]): value
        for key, value in _as_text(settings or {}).items()
    }
    return f"{template}.html", {
        "stated": stated,
        "today": date.today(),
        "audit": added,
        "parameters": _as_text(parameters),
        "versions": {"tvrepair": tvrepair.__version__, "Python": platform.python_version()}
        | {package: version(package) for package in _PACKAGES},
    } | facts


def _as_text(values: Mapping[str, object]) -> dict[str, str]:
    texts = {
        name: _BRIEF.repr(value) if isinstance(value, list | tuple | dict) else str(value)
        for name, value in values.items()
        if value is not None
    }
    return {name: " ".join(text.split()) for name, text in texts.items()}

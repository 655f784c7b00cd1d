"""The pages of repaired labels, of the model that learned them, and of its alternatives."""

from tvrepair.analysis.label_summary import AboutLabels, LabelSummary
from tvrepair.analysis.model_frontier import ModelFrontier
from tvrepair.analysis.model_summary import TITLES, ModelSummary, shown
from tvrepair.estimators.fair import FairModel
from tvrepair.estimators.labels import LabelRepair
from tvrepair.report.pages.base import Page, examined
from tvrepair.report.profiles import by_size


def describe(repair: LabelRepair) -> Page:
    return describe_changes(repair.summary())


def describe_changes(summary: LabelSummary) -> Page:
    rows = f"{summary.rows:,}" if summary.written else f"A sample of {summary.rows:,}"
    return Page("labels", _examined(summary, rows), {"summary": summary})


def describe_model(model: FairModel) -> Page:
    return describe_evidence(model.summary())


def describe_evidence(summary: ModelSummary) -> Page:
    where = "that played no part in training" if summary.held_out else "by cross-validation"
    lines = _examined(summary, f"{summary.rows:,}, {where}") | {"Model": summary.model}
    quality = "r2" if summary.favourable is None else "accuracy"
    facts = {"summary": summary, "quality": quality, "titles": TITLES, "shown": shown}
    return Page("model", lines, facts | by_size(summary.groups))


def describe_search(search: ModelFrontier) -> Page:
    """Its `summary` is that of the fairest alternative that a fit would not refuse."""
    usable = [each for each in search.alternatives if not each.refused]
    usable.sort(key=lambda each: each.summary.after["largest_gap"].value)
    _, lines, facts = describe_evidence((usable or search.alternatives)[0].summary)
    return Page("alternatives", lines, facts | {"search": search, "usable": usable})


def _examined(summary: AboutLabels, rows: str) -> dict[str, object]:
    return examined(
        rows,
        summary.sensitive,
        getattr(summary, "columns", []),
        label=summary.label,
        favourable="A high value" if summary.favourable is None else summary.favourable,
        weighted=summary.weighted,
    )

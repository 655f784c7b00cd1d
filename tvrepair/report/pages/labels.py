"""The pages of repaired labels, of the model that learned them, and of its alternatives."""

from tvrepair.analysis.label_summary import LabelSummary
from tvrepair.analysis.model_frontier import ModelFrontier
from tvrepair.analysis.model_summary import TITLES, ModelSummary, shown
from tvrepair.estimators.fair import FairModel
from tvrepair.estimators.labels import LabelRepair
from tvrepair.report.pages.base import Page, check_same, check_type
from tvrepair.report.profiles import by_size


def describe(repair: LabelRepair) -> Page:
    return describe_changes(repair.summary())


def describe_changes(summary: LabelSummary) -> Page:
    rows = [round(group.share * summary.rows) for group in summary.groups]
    return "labels", {"summary": summary, **by_size(summary.groups, rows)}


def describe_model(model: FairModel, frontier: ModelFrontier | None = None) -> Page:
    return describe_evidence(model.summary(), frontier)


def describe_evidence(summary: ModelSummary, frontier: ModelFrontier | None = None) -> Page:
    check_type("frontier", frontier, ModelFrontier, "tvrepair.frontier with `estimator`")
    if frontier:
        other = frontier.alternatives[0].summary
        subjects = [(each.sensitive, each.promise, each.model) for each in (summary, other)]
        check_same("frontier", subjects[0] == subjects[1])
    facts = {"summary": summary, "search": frontier, "titles": TITLES, "shown": shown}
    return "model", {**facts, **by_size(summary.groups)}


def describe_search(search: ModelFrontier) -> Page:
    """Its `summary` is that of the fairest alternative that a fit would not refuse."""
    fairest = min(
        search.alternatives,
        key=lambda each: (bool(each.refused), each.summary.after["largest_gap"].value),
    )
    return "alternatives", describe_evidence(fairest.summary, search)[1]

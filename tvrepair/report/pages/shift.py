"""The page of a check on other rows than the fitted ones."""

from tvrepair.analysis.transfer_report import TransferCheck
from tvrepair.report.pages.base import Page


def describe(check: TransferCheck) -> Page:
    return "shift", {"checks": [("", check)]}

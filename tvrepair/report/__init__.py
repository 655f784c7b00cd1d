"""Plots and the HTML report."""

from tvrepair.report.page import write_report

__all__ = ["write_report"]

"""From a table to cells, and from cells back to representative rows."""

from tvrepair.discretize.grid import GridDiscretizer
from tvrepair.discretize.score import ScoreDiscretizer
from tvrepair.discretize.tree import TreeDiscretizer

__all__ = ["GridDiscretizer", "ScoreDiscretizer", "TreeDiscretizer"]

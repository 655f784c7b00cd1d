"""Adult, which ships with the package, and loaders for public data that users fetch."""

from tvrepair.datasets.acs import load_acs
from tvrepair.datasets.adult import load_adult
from tvrepair.datasets.fico import load_fico

__all__ = ["load_acs", "load_adult", "load_fico"]

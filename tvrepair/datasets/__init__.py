"""Adult, which ships with the package, and loaders for public data that users fetch."""

from tvrepair.datasets.adult import load_adult

__all__ = ["load_adult"]

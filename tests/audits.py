"""Compare the results of two audits."""

import pytest

from tvrepair.display import jsonable


def figures(result, without=(), path=""):
    """Every figure of a result under its path, less the fields in `without`."""
    value = jsonable(result)
    if not isinstance(value, dict | list):
        return {path: value}
    entries = value.items() if isinstance(value, dict) else enumerate(value)
    parts = (figures(v, without, f"{path}/{k}") for k, v in entries if k not in without)
    return {name: figure for part in parts for name, figure in part.items()}


def same(result, without=()):
    """What equals the `figures` of any result that differs only by rounding."""
    return pytest.approx(figures(result, without))

"""Open a saved model for a command."""

from pathlib import Path
from typing import Any

from tvrepair.errors import InputError
from tvrepair.estimators.saving import load


def load_for(path: Path, method: str, work: str) -> Any:
    """A saved repair that has this `method`, which the command's `work` needs."""
    repair = load(path)
    if not hasattr(repair, method):
        raise InputError(f"{work} needs a model on cells. This is {repair.title}.")
    return repair

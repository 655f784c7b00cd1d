"""A private repair as the saved format's fields, and back."""

from tvrepair.fitted.cells.saved_cells import decode_cells, encode_cells
from tvrepair.fitted.private.repair import FittedPrivate
from tvrepair.fitted.saved import require
from tvrepair.io.archive import Fields
from tvrepair.repair.privacy import PrivateKernel, check_epsilon
from tvrepair.table.groups import Groups
from tvrepair.table.roles import Roles


def encode_private(fitted: FittedPrivate) -> Fields:
    return {
        "cells": encode_cells(fitted.cells),
        "epsilon": fitted.kernel.epsilon,
        "targets": fitted.kernel.targets,
        "mechanism": fitted.mechanism,
        "moved": fitted.moved,
    }


def decode_private(roles: Roles, groups: Groups, saved: Fields) -> FittedPrivate:
    cells, targets = decode_cells(saved["cells"]), saved["targets"]
    require(0 <= targets.min() <= targets.max() < len(cells), "kernel and cells")
    kernel = PrivateKernel(len(cells), check_epsilon(saved["epsilon"]), targets)
    return FittedPrivate(roles, groups, cells, kernel, saved["mechanism"], saved["moved"])

"""What one model decides in each cell of a repair."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tvrepair.errors import InputError, listing
from tvrepair.fitted.cells.repair import FittedRepair
from tvrepair.histogram import Floats
from tvrepair.learn.supplied import predictor
from tvrepair.measure.predictions import Model
from tvrepair.table.adapter import Native, as_table
from tvrepair.table.batches import is_in_parts

_MOST_OUTCOMES = 200


def _predictions(fitted: FittedRepair, model: Model, X: Native) -> ArrayLike:
    if not (callable(model) or hasattr(model, "predict")):
        return model
    if keep := [name for name in fitted.roles.keep if name not in fitted.roles.side_columns]:
        raise InputError(
            f"The columns in `keep`, {listing(keep)}, are outside the promise, so a model's shift "
            "cannot be bounded. Fit the repair without `keep`."
        )
    like = pd.DataFrame() if X is None or is_in_parts(X) else X
    return predictor(model)(fitted.representatives(as_table(like)))


def policy_of(fitted: FittedRepair, model: Model, X: Native) -> Floats:
    """Array (cells, outcomes): the chance that the model gives each outcome in each cell."""
    outcomes = np.asarray(_predictions(fitted, model, X))
    cells = len(fitted.cells)
    if outcomes.ndim == 2 and outcomes.shape[1] > 1 and np.allclose(outcomes.sum(axis=1), 1):
        outcomes = outcomes.argmax(axis=1)  # a native booster gives each class's chance
    if outcomes.shape not in ((cells,), (cells, 1)):
        raise InputError(
            f"`model` must give one outcome for each of the {cells} cells, and gave the shape "
            f"{outcomes.shape}. Pass a fitted model, a function of a table or such an array."
        )
    outcomes = outcomes.reshape(cells, 1)
    if outcomes.dtype.kind in "biuf" and ((outcomes >= 0) & (outcomes <= 1)).all():
        return outcomes.astype(float)
    classes = np.unique(outcomes)
    if len(classes) > _MOST_OUTCOMES or (classes.dtype.kind == "f" and (classes % 1 != 0).any()):
        raise InputError(
            f"`model` must give up to {_MOST_OUTCOMES} classes, or chances from 0 to 1. For a "
            "regression, pass a function that compares its prediction with a threshold."
        )
    return (outcomes == classes).astype(float)

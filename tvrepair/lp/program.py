"""The solver-neutral program."""

import os
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from tvrepair.errors import InputError
from tvrepair.histogram import Floats
from tvrepair.lp.arrays import ProgramArrays

Matrix: TypeAlias = ArrayLike | sparse.sparray


def _vector(values: ArrayLike, size: int, name: str) -> Floats:
    vector = np.empty(size)
    try:
        vector[:] = values
    except (TypeError, ValueError):
        raise InputError(f"`{name}` must be one number or {size} numbers.") from None
    if np.isnan(vector).any():
        raise InputError(f"`{name}` holds a NaN. For a bound that is absent, use infinity.")
    return vector


@dataclass(frozen=True, eq=False, init=False)
class Program(ProgramArrays):
    """A sparse linear program.

        minimize    cost @ x
        subject to  row_lower <= matrix @ x <= row_upper
                    lower <= x <= upper

    One number stands for a whole vector, and an infinite bound is no bound. Solvers work to an
    absolute tolerance near 1e-7, so state masses as counts and not as shares.
    """

    def __init__(
        self,
        cost: ArrayLike,
        matrix: Matrix,
        row_lower: ArrayLike,
        row_upper: ArrayLike,
        lower: ArrayLike = 0.0,
        upper: ArrayLike = np.inf,
    ) -> None:
        if not (isinstance(matrix, sparse.csc_array) and matrix.dtype == np.float64):
            matrix = sparse.csc_array(matrix, dtype=np.float64)
        matrix.sum_duplicates()
        rows, columns = matrix.shape
        vars(self).update(
            cost=_vector(cost, columns, "cost"),
            matrix=matrix,
            row_lower=_vector(row_lower, rows, "row_lower"),
            row_upper=_vector(row_upper, rows, "row_upper"),
            lower=_vector(lower, columns, "lower"),
            upper=_vector(upper, columns, "upper"),
        )
        if not (columns and np.isfinite(self.cost).all() and np.isfinite(matrix.data).all()):
            raise InputError("A program needs a variable, and a finite `cost` and `matrix`.")

    def split_rows(self) -> tuple[sparse.csr_array, Floats, sparse.csr_array, Floats]:
        """The rows as `equal @ matrix @ x == values` and `capped @ matrix @ x <= caps`.

        Returns `(equal, values, capped, caps)`, for solvers that take no two-sided rows. The
        transposes of `equal` and `capped` carry such a solver's duals back to the program's rows.
        """
        fixed = self.row_lower == self.row_upper
        above = ~fixed & np.isfinite(self.row_upper)
        below = ~fixed & np.isfinite(self.row_lower)
        rows = sparse.eye_array(len(fixed), format="csr")
        capped = sparse.vstack([rows[above], -rows[below]], format="csr")
        caps = np.concatenate([self.row_upper[above], -self.row_lower[below]])
        return rows[fixed], self.row_upper[fixed], capped, caps

    def to_mps(self, path: str | os.PathLike[str]) -> None:
        """Write the program in the MPS format, which every LP solver reads."""
        from tvrepair.lp.highs import HighsModel

        HighsModel(self, small_matrix_value=1e-12).write_mps(path)

    def __repr__(self) -> str:
        rows, columns = self.matrix.shape
        return f"Program({rows:,} rows, {columns:,} columns, {self.matrix.nnz:,} coefficients)"

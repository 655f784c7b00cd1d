"""A program as plain arrays, which is all that HiGHS needs to solve or write it."""

from dataclasses import dataclass

from scipy import sparse

from tvrepair.histogram import Floats


@dataclass(frozen=True, eq=False, repr=False)
class ProgramArrays:
    """The fields of a `Program`."""

    cost: Floats
    matrix: sparse.csc_array
    row_lower: Floats
    row_upper: Floats
    lower: Floats
    upper: Floats

"""The differential-privacy baseline, as an estimator."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Self

import pandas as pd

from tvrepair.analysis.explanation import explain_private
from tvrepair.analysis.private import PrivateSummary, certify_private_rows, summarize_private
from tvrepair.bounds import Certificate
from tvrepair.errors import InputError, check_choice
from tvrepair.estimators.base import RepairOnCells
from tvrepair.fitted.private.repair import FittedPrivate, fit_private
from tvrepair.fitted.private.saved import decode_private, encode_private
from tvrepair.io.archive import Fields
from tvrepair.repair.privacy import MECHANISMS, PrivateKernel, check_epsilon
from tvrepair.seeds import seed_of
from tvrepair.table.adapter import Name, Native
from tvrepair.table.batches import Source
from tvrepair.table.values import plain


@dataclass(eq=False, repr=False)
class PrivateRepair(RepairOnCells[FittedPrivate]):
    """Make each row `epsilon`-locally private. That also bounds every model's disparate impact, by
    `tanh(epsilon / 2)` or less, on any data.

    Privacy needs cells and a kernel that do not depend on the private rows. They come from `domain`
    or `public`, and `fit` takes nothing from `X` but its column names.

    Parameters
    ----------
    sensitive : column or list of columns
        The protected attribute. It is dropped from the output, and only `certify` reads it.
    epsilon : float
        No output is more than `e^epsilon` times likelier for one row than for another.
    domain : mapping, optional
        For each column to repair, every value that it can take. The cells are their combinations,
        any other value is an error, and the other columns are dropped.
    public : table, optional
        Rows that need no protection. They give the cells, unless there is a `domain`, and the
        masses for "fewest_moves".
    public_y : array or column of `public`, optional
        Labels that guide tree and score cells.
    mechanism : "auto", "randomized_response" or "fewest_moves"
        The default is "fewest_moves" if there is `public` data, which it needs.
    discretizer, columns, keep, categorical, groups, weight_kind
        As in `TVRepair`. The discretizer sees only `public`.
    random_state : int, optional
        For experiments only: whoever knows the seed can undo the draws. Without it, they come from
        the operating system's generator.

    Attributes
    ----------
    cells_ : Cells
    kernel_ : PrivateKernel

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"sex": ["f", "m"] * 50, "smokes": [False, True] * 50})
    >>> repair = PrivateRepair("sex", epsilon=1.0, domain={"smokes": [False, True]})
    >>> list(repair.fit_transform(X)), round(repair.summary().bound, 3)
    (['smokes'], 0.462)
    """

    kind = "private"
    title = "a private repair"
    _encode, _decode = staticmethod(encode_private), staticmethod(decode_private)

    sensitive: object = None
    _: KW_ONLY
    epsilon: float = 1.0
    domain: Mapping[Name, Iterable[object]] | None = None
    public: Native = None
    public_y: object = None
    mechanism: str = "auto"
    discretizer: object = "auto"
    columns: object = None
    keep: object = None
    categorical: object = None
    groups: object = None
    weight_kind: str = "survey"
    random_state: object = None

    def fit(self, X: Native, y: object = None, sample_weight: object = None) -> Self:
        """Build the cells and the kernel, and check that a table in memory lies in the domain.

        `y` and `sample_weight` matter only if they name columns of `X`, which are then left out.
        """
        parameters = self.get_params(deep=False) | {"mechanism": self._checked_mechanism()}
        seed = seed_of(parameters.pop("random_state"))
        del parameters["weight_kind"]
        self.fitted_ = fit_private(Source(X, y, sample_weight), seed=seed, **parameters)
        self.fitted_.start_stream(seed)
        return self

    def _checked_mechanism(self) -> str:
        check_epsilon(self.epsilon)
        check_choice("mechanism", self.mechanism, ["auto", *MECHANISMS])
        check_choice("weight_kind", self.weight_kind, ["survey", "frequency"])
        is_auto = isinstance(self.discretizer, str) and self.discretizer == "auto"
        if self.domain is not None and not is_auto:
            raise InputError("`discretizer` conflicts with `domain`, which gives the cells itself.")
        if self.public is not None:
            return "fewest_moves" if self.mechanism == "auto" else self.mechanism
        if self.domain is None:
            raise InputError(
                "PrivateRepair does not learn its domain from the private rows, since the cells "
                "would give them away. Declare a `domain`, as in {'education_num': range(1, 17)}, "
                "or pass `public` data."
            )
        if self.mechanism == "fewest_moves":
            raise InputError(
                "mechanism='fewest_moves' must know which cells are common, and does not learn "
                "that from the private rows. Pass `public` data too."
            )
        return "randomized_response"

    @property
    def kernel_(self) -> PrivateKernel:
        return self._fitted.kernel

    @property
    def mechanism_(self) -> str:
        return self._fitted.mechanism

    def _saved_parameters(self) -> Fields:
        domain = self.domain and {
            key: list(map(plain, values)) for key, values in self.domain.items()
        }
        return super()._saved_parameters() | {"domain": domain, "public": None, "public_y": None}

    def fit_transform(self, X: Native, y: object = None, sample_weight: object = None) -> Native:
        """Fit, and draw a private row for each row of `X`."""
        return self.fit(X, y, sample_weight).transform(X)

    def explain(self, X: Native) -> pd.DataFrame:
        """Each row's `cell`, the `rule` of that cell and its `chance` of moving. Not private."""
        return explain_private(self._fitted, X)

    def summary(self) -> PrivateSummary:
        """What is promised, in plain words. Print it, show it in a notebook or call `to_dict`."""
        return summarize_private(self._fitted)

    def certify(
        self,
        X: Native,
        y: object = None,
        confidence: float = 0.95,
        *,
        sample_weight: object = None,
        row_ids: object = None,
    ) -> Certificate:
        """The bound for new rows and every model, between the groups found in `X`.

        The fit has seen no private row, so any of them serve. The certificate is not private.
        """
        source, is_survey = Source(X, y, sample_weight, row_ids), self.weight_kind == "survey"
        return certify_private_rows(self._fitted, source, is_survey, confidence)

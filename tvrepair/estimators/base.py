"""scikit-learn's protocol, as every repair follows it."""

import os
from collections.abc import Callable, Iterator, Sequence
from numbers import Integral
from typing import ClassVar, Generic, Self, TypeVar

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from tvrepair.discretize.cells import Cells
from tvrepair.discretize.fit import DISCRETIZERS
from tvrepair.discretize.options import Discretizer
from tvrepair.errors import InputError
from tvrepair.fitted.base import Fitted
from tvrepair.fitted.cells.base import FittedOnCells
from tvrepair.fitted.saved import fields_of
from tvrepair.io.archive import Fields, write_archive
from tvrepair.seeds import seed_of
from tvrepair.table.adapter import Native, as_table
from tvrepair.table.batches import Source, is_dask
from tvrepair.table.groups import Groups
from tvrepair.table.roles import Roles
from tvrepair.table.values import Codes

Learned = TypeVar("Learned", bound=Fitted)
LearnedOnCells = TypeVar("LearnedOnCells", bound=FittedOnCells)


class BaseRepair(TransformerMixin, BaseEstimator, Generic[Learned]):
    """A subclass has the parameters, and a `fit` that sets `fitted_`. Its `kind` names it in a
    saved file, and its `title` in a message. `_encode` and `_decode` come from its `saved.py`."""

    kind: ClassVar[str]
    title: ClassVar[str]
    _encode: Callable[[Learned], Fields]
    _decode: Callable[[Roles, Groups, Fields], Learned]

    fitted_: Learned
    random_state: object
    _container: str | None = None

    def __sklearn_is_fitted__(self) -> bool:
        return "fitted_" in vars(self)

    @property
    def _fitted(self) -> Learned:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call `fit` first.")
        return self.fitted_

    @property
    def _seed(self) -> int | None:
        """Only a whole number makes outputs repeat. A generator seeds the fit and its stream."""
        return seed_of(self.random_state) if isinstance(self.random_state, Integral) else None

    @property
    def roles_(self) -> Roles:
        return self._fitted.roles

    @property
    def n_features_in_(self) -> int:
        return len(self.roles_.names)

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.roles_.names_in

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = True
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose the output's container: "default", "pandas" or "polars"."""
        if transform is not None:
            self._container = transform
        return super().set_output(transform=transform)

    def __sklearn_clone__(self) -> Self:
        return super().__sklearn_clone__().set_output(transform=self._container)

    def transform(self, X: Native, row_ids: object = None) -> Native:
        """The repaired table, in the container, index and dtypes of `X`, without sensitive columns.

        Parameters
        ----------
        X : table
            Columns are matched by name. A Dask table gives a lazy one, and a stream gives one
            table in memory.
        row_ids : array or column name, optional
            With ids, a row's outcome depends only on its id, its values and the fitted model. Use
            them for serving and for distributed runs. Only `TVRepair` takes them.
        """
        fitted, source = self._fitted, Source(X, row_ids=row_ids)
        fitted.roles.check_width(source.names, source.named, type(self).__name__)
        return self._output(fitted.matched(source))

    def _output(self, source: Source, measure: bool = False) -> Native:
        container = self._container or get_config()["transform_output"]
        if is_dask(source.X):
            lazy = self._fitted.repaired_lazily(source, self._seed)
            return lazy if container == "default" else lazy.compute()
        output, *more = self._fitted.repaired(source, self._seed, measure)
        if more:
            output = as_table(output).stack([output, *more])
        # scikit-learn would make the pandas table of `set_output` by way of untyped objects.
        if container == "pandas" and hasattr(type(output), "to_pandas"):
            return output.to_pandas()
        return output

    def transform_batches(
        self,
        X: Native,
        y: object = None,
        sample_weight: object = None,
        row_ids: object = None,
        *,
        measure: bool = False,
    ) -> Iterator[Native]:
        """A repaired table for each batch of a stream, in bounded memory.

        With `measure`, `summary` then describes these rows, as after `fit_transform`.
        """
        source = self._fitted.matched(Source(X, y, sample_weight, row_ids), measure)
        return self._fitted.repaired(source, self._seed, measure)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """The names of the output's columns."""
        names = self.roles_.names
        if input_features is None:
            titles = getattr(self, "feature_names_in_", [f"x{i}" for i in range(len(names))])
        elif len(titles := list(input_features)) != len(names):
            raise InputError(
                f"input_features should have length equal to number of features ({len(names)}), "
                f"got {len(titles)}."
            )
        elif titles != list(getattr(self, "feature_names_in_", titles)):
            raise InputError("input_features is not equal to feature_names_in_.")
        title_of = dict(zip(names, titles, strict=True))
        return np.array([title_of.get(name, str(name)) for name in self._fitted.outputs], object)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted repair to a file that `tvrepair.load` opens without running any code.

        The file does not hold the table. Exact cells, however, are the table's distinct rows, so
        such a file is as sensitive as the table itself.
        """
        fitted, parameters = self._fitted, self._saved_parameters()
        fit = {
            "kind": self.kind,
            "roles": fields_of(fitted.roles),
            "groups": fields_of(fitted.groups),
        }
        fit |= self._encode(fitted)
        write_archive(path, {"parameters": parameters, "container": self._container, "fit": fit})

    @classmethod
    def from_saved(cls, content: Fields) -> Self:
        """The fitted repair in what `save` wrote. Use `tvrepair.load`."""
        parameters, fit = content["parameters"], content["fit"]
        if isinstance(settings := parameters.get("discretizer"), dict):
            parameters["discretizer"] = DISCRETIZERS[settings.pop("kind")](**settings)
        repair = cls(**parameters)
        repair.fitted_ = repair._decode(Roles(**fit["roles"]), Groups(**fit["groups"]), fit)
        return repair.set_output(transform=content["container"])

    def _saved_parameters(self) -> Fields:
        parameters = self.get_params(deep=False)
        if "random_state" in parameters:
            parameters["random_state"] = self._seed
        if isinstance(chosen := parameters.get("discretizer"), Discretizer):
            parameters["discretizer"] = {"kind": chosen.kind, **chosen.get_params(deep=False)}
        return parameters


class RepairOnCells(BaseRepair[LearnedOnCells]):
    """A repair whose every output row is the representative of a cell."""

    @property
    def cells_(self) -> Cells:
        return self._fitted.cells

    def representatives(self, like: Native = None) -> Native:
        """One row for each cell, in the container and dtypes of `like`, or else in pandas."""
        return self._fitted.representatives(as_table(pd.DataFrame() if like is None else like))

    def discretize(self, X: Native) -> Native:
        """`X` with each row replaced by its cell's representative, and no row moved."""
        table = self.roles_.match(as_table(X))
        return self._fitted.write(table, self.cells_.place(table)[0])

    def draw_batches(
        self,
        X: Native,
        y: object = None,
        sample_weight: object = None,
        row_ids: object = None,
        *,
        measure: bool = False,
    ) -> Iterator[Codes]:
        """As `transform_batches`, but each row as its output cell: a row of `representatives`."""
        source = self._fitted.matched(Source(X, y, sample_weight, row_ids), measure)
        return (cells for _, cells in self._fitted.drawn(source, self._seed, measure))

"""What every repair does once it can draw a cell for each row: write the rows out."""

from __future__ import annotations

import os
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError

from tvrepair.discretize.cells import Cells
from tvrepair.errors import InputError
from tvrepair.repair.draws import generator
from tvrepair.table.adapter import Name, Table, as_table
from tvrepair.table.batches import Batch, Source, is_dask
from tvrepair.table.roles import Layout
from tvrepair.table.values import Codes


class Runtime:
    """What belongs to one process: a random stream, and the output rows last built.

    A copy that was pickled, loaded or forked starts the stream from fresh entropy. Otherwise every
    worker of a service would give its first request the same random number.
    """

    def __init__(self, seed: Any = None) -> None:
        self._stream, self._process = generator("stream", seed), os.getpid()
        self.built: tuple[Any, Any, dict[Name, int]] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Runtime, ()

    @property
    def stream(self) -> np.random.Generator:
        if self._process != os.getpid():
            self._stream, self._process = generator("stream", None), os.getpid()
        return self._stream


def seed_of(random_state: Any) -> int | None:
    """`random_state` as a seed. A generator gives a new one each time."""
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(8))
    if random_state is None or (isinstance(random_state, Integral) and int(random_state) >= 0):
        return None if random_state is None else int(random_state)
    raise InputError(
        "`random_state` must be None, a whole number from 0 up or a generator; got "
        f"{random_state!r}."
    )


class BaseRepair(TransformerMixin, BaseEstimator):
    """When it is fitted, a subclass sets `cells_` and calls `_begin`. It supplies the methods that
    raise."""

    layout_: Layout
    cells_: Cells
    _runtime: Runtime
    _private = False

    def _draw(self, batch: Batch) -> Codes:
        """Each row's output cell."""
        raise NotImplementedError

    def _state(self) -> Any:
        """What `save` stores of the fit: arrays, plain values and the records in `saving`."""
        raise NotImplementedError

    def _restore(self, state: Any) -> None:
        """Become fitted from `_state()`."""
        raise NotImplementedError

    def _parameters(self) -> dict[str, Any]:
        """The parameters as `save` stores them."""
        parameters = self.get_params(deep=False)
        if not isinstance(parameters["random_state"], Integral):
            parameters["random_state"] = None
        return parameters

    def _begin(self, layout: Layout, seed: int | None = None) -> None:
        self.layout_, self._runtime = layout, Runtime(seed)
        self.n_features_in_ = len(layout.names)
        self.__dict__.pop("feature_names_in_", None)
        if layout.named and all(isinstance(name, str) for name in layout.names):
            self.feature_names_in_ = np.array(layout.names, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return "layout_" in vars(self)

    def _check_fitted(self) -> None:
        if "layout_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call `fit` first.")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = True
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def transform(self, X: Any, row_ids: Any = None) -> Any:
        """The repaired table, in the container, index and dtypes of `X`, without sensitive columns.

        Parameters
        ----------
        X : table
            Columns are matched by name. A Dask table gives a lazy one.
        row_ids : array or column name, optional
            With ids, a row's outcome depends only on its id, its values and the fitted model. Use
            them for serving and for distributed runs.
        """
        self._check_fitted()
        if is_dask(X):
            from tvrepair.fitted.lazy import transform_lazily

            lazy = transform_lazily(self, X, row_ids)
            return lazy if self._container() == "default" else lazy.compute()
        extra = [row_ids] if isinstance(row_ids, str) else []
        table = self.layout_.match(as_table(X), False, extra, type(self).__name__)
        batch = Batch(table, row_ids=row_ids)
        return self._write(batch.table, self._draw(batch))

    def _write(self, table: Table, cells: Codes) -> Any:
        signature, built = table.signature(), self._runtime.built
        if built is None or built[0] != signature:
            outputs = self.layout_.outputs(self.cells_.values)
            keep = {name: place for place, name in enumerate(outputs) if name in self.layout_.keep}
            built = self._runtime.built = (
                signature,
                table.prepared(self.cells_.table(table, self._private)),
                keep,
            )
        output = table.gather(built[1], cells, built[2])
        # scikit-learn would make the pandas table of `set_output` by way of untyped objects.
        return (
            output.to_pandas()
            if hasattr(type(output), "to_pandas") and self._container() == "pandas"
            else output
        )

    def _container(self) -> str:
        chosen = getattr(self, "_sklearn_output_config", {}).get("transform")
        return chosen or get_config()["transform_output"]

    def draw_batches(
        self, X: Any, y: Any = None, sample_weight: Any = None, row_ids: Any = None
    ) -> Iterator[Codes]:
        """For each batch of a stream, every row's output cell: a row of `representatives`."""
        self._check_fitted()
        source = Source(X, y, sample_weight, row_ids).laid_out(self.layout_, grouped=False)
        return map(self._draw, source.batches())

    def representatives(self, like: Any = None) -> Any:
        """One row for each cell, in the container and dtypes of `like`, or else in pandas."""
        self._check_fitted()
        table = as_table(pd.DataFrame() if like is None else like)
        return self.cells_.table(table if table.named else self.layout_.match(table), self._private)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the output's columns."""
        self._check_fitted()
        names = self.layout_.names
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
        outputs = self.layout_.outputs(self.cells_.values)
        return np.array([title_of.get(name, str(name)) for name in outputs], dtype=object)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted repair to a file that `tvrepair.load` opens without running any code.

        The file holds the cells and their counts, not the table. Exact cells, however, are the
        table's distinct rows, so such a file is as sensitive as the table itself.
        """
        from tvrepair.estimators.saving import save

        self._check_fitted()
        save(self, path)

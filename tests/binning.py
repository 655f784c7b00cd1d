"""A mixin that lets scikit-learn's estimator checks run on a repair."""

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from tvrepair.table.adapter import as_table


class Binning(TransformerMixin):
    """The checks pass continuous arrays, so their first column is cut at its median."""

    def _binned(self, X, fitting=False):
        array = np.array(as_table(X).native)
        if not array.size:
            return X
        first = array[:, 0].astype(float)
        if fitting:
            self.cut_ = np.nanmedian(np.unique(first))
        array[:, 0] = first > self.cut_
        return pd.DataFrame(array, X.index, X.columns) if isinstance(X, pd.DataFrame) else array

    def fit(self, X, y=None, sample_weight=None):
        return super().fit(self._binned(X, True), y, sample_weight)

    def fit_transform(self, X, y=None, sample_weight=None):
        return self.fit(X, y, sample_weight).transform(X)

    def transform(self, X):
        check_is_fitted(self)
        return super().transform(self._binned(X))

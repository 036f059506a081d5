"""What Lacuna's imputers share: any numeric table in, and its observed cells out unchanged."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from lacuna.core.errors import LacunaError
from lacuna.core.limits import JOINT_COLUMNS
from lacuna.core.parameters import check_parameters
from lacuna.core.validation import validated


class Imputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator, ABC):
    """Keeps every column. One that was wholly empty in training is filled with zero."""

    def fit(self, X: Any, y: Any = None, column_groups: Any = None) -> Self:
        """`column_groups` gives equal numbers to columns that are only ever missing together."""
        check_parameters(self)
        X = self._validate(X, reset=True)
        self._fit(X, np.arange(X.shape[1]) if column_groups is None else np.asarray(column_groups))
        return self

    def transform(self, X: Any) -> np.ndarray:
        X = self._validate(X, reset=False)
        filled, rows = X.copy(), np.isnan(X).any(axis=1)
        if rows.any():
            filled[rows] = np.where(np.isnan(X[rows]), self._estimates(X[rows]), X[rows])
        return filled

    @abstractmethod
    def _fit(self, X: np.ndarray, column_groups: np.ndarray) -> None: ...

    @abstractmethod
    def _estimates(self, X: np.ndarray) -> np.ndarray:
        """An array whose cells at the gaps of `X` are used."""

    def _validate(self, X: Any, reset: bool) -> np.ndarray:
        if not reset:
            check_is_fitted(self)
        return validated(self, X, reset=reset)

    def _check_width(self, varying: int) -> None:
        """For an imputer that models each column on all others."""
        JOINT_COLUMNS.check(varying, type(self).__name__, "use features=summary, or fewer columns")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def filled(imputer: Any, X: np.ndarray) -> np.ndarray:
    """Any package's imputer's output, which must have the columns of its input."""
    values = np.asarray(imputer.transform(X))
    if values.shape[1] != X.shape[1]:
        raise LacunaError(
            f"the imputer returned {values.shape[1]} columns for {X.shape[1]}; it must keep "
            "empty ones (scikit-learn's keep_empty_features) and add none"
        )
    return values

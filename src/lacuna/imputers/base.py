"""The base class of Lacuna's imputers."""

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
    """A transformer that fills the gaps (NaN) of a numeric table and changes no observed cell.

    The output has every column of the input. A column that was wholly empty in training is filled
    with zero. A subclass implements `_fit` and `_estimates`.
    """

    def fit(self, X: Any, y: Any = None, column_groups: Any = None) -> Self:
        """Learn from the observed cells of `X`, and return the imputer.

        Args:
            X: `[rows, columns]` numbers, with NaN for a gap.
            y: Ignored; an imputer sees no labels.
            column_groups: An integer for each column. Columns with the same integer are only ever
                missing together, as the one-hot columns of a category are. By default, each
                column is a group of its own.
        """
        check_parameters(self)
        X = self._validate(X, reset=True)
        self._fit(X, np.arange(X.shape[1]) if column_groups is None else np.asarray(column_groups))
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return a copy of `X`, `[rows, columns]`, with every gap filled."""
        X = self._validate(X, reset=False)
        filled, rows = X.copy(), np.isnan(X).any(axis=1)
        if rows.any():
            filled[rows] = np.where(np.isnan(X[rows]), self._estimates(X[rows]), X[rows])
        return filled

    @abstractmethod
    def _fit(self, X: np.ndarray, column_groups: np.ndarray) -> None:
        """Learn from a table that has passed the input checks."""

    @abstractmethod
    def _estimates(self, X: np.ndarray) -> np.ndarray:
        """Return estimates that broadcast to the shape of `X`. Only those at its gaps are used."""

    def _validate(self, X: Any, reset: bool) -> np.ndarray:
        if not reset:
            check_is_fitted(self)
        return validated(self, X, reset=reset)

    def _check_width(self, varying: int) -> None:
        """Refuse a table too wide for an imputer that models each column on all the others."""
        JOINT_COLUMNS.check(varying, type(self).__name__, "use features=summary, or fewer columns")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def filled(imputer: Any, X: np.ndarray) -> np.ndarray:
    """Return `imputer.transform(X)` as an array, for a fitted imputer from any package.

    Raises:
        LacunaError: If the imputer dropped or added columns.
    """
    values = np.asarray(imputer.transform(X))
    if values.shape[1] != X.shape[1]:
        raise LacunaError(
            f"the imputer returned {values.shape[1]} columns for {X.shape[1]}; it must keep "
            "empty ones (scikit-learn's keep_empty_features) and add none"
        )
    return values

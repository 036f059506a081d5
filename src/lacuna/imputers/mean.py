"""Mean imputation."""

import numpy as np

from lacuna.imputers.base import Imputer


class MeanImputer(Imputer):
    """Fills each gap with the mean of its column's training values.

    It gives what scikit-learn's `SimpleImputer` gives, but its fitted state is plain arrays, so a
    saved model does not depend on scikit-learn's version.

    Attributes:
        means_: The `[columns]` training means.

    Example:
        >>> MeanImputer().fit_transform([[1, 10], [3, np.nan], [np.nan, 20]]).tolist()
        [[1.0, 10.0], [3.0, 15.0], [2.0, 20.0]]
    """

    def _fit(self, X: np.ndarray, column_groups: np.ndarray) -> None:
        observed = ~np.isnan(X)
        totals = X.sum(axis=0, where=observed, dtype=float)
        # Without the clip, rounding could make a constant column's fills differ from its value.
        low, high = np.nan_to_num([np.fmin.reduce(X), np.fmax.reduce(X)])
        self.means_ = np.clip(totals / np.maximum(observed.sum(axis=0), 1), low, high)

    def _estimates(self, X: np.ndarray) -> np.ndarray:
        return self.means_

"""Mean imputation."""

import numpy as np

from lacuna.imputers.base import Imputer


class MeanImputer(Imputer):
    """Unlike scikit-learn's `SimpleImputer`, its whole state is plain arrays."""

    def _fit(self, X: np.ndarray, column_groups: np.ndarray) -> None:
        observed = ~np.isnan(X)
        totals = X.sum(axis=0, where=observed, dtype=float)
        self.means_ = totals / np.maximum(observed.sum(axis=0), 1)

    def _estimates(self, X: np.ndarray) -> np.ndarray:
        return self.means_

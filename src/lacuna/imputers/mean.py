"""Mean imputation."""

import numpy as np

from lacuna.imputers.base import Imputer


class MeanImputer(Imputer):
    """Unlike scikit-learn's `SimpleImputer`, its whole state is plain arrays."""

    def _fit(self, X: np.ndarray, column_groups: np.ndarray) -> None:
        observed = ~np.isnan(X)
        totals = X.sum(axis=0, where=observed, dtype=float)
        # Rounding must not tell a constant column's gaps from its values.
        low, high = np.nan_to_num([np.fmin.reduce(X), np.fmax.reduce(X)])
        self.means_ = np.clip(totals / np.maximum(observed.sum(axis=0), 1), low, high)

    def _estimates(self, X: np.ndarray) -> np.ndarray:
        return self.means_

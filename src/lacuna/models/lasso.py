"""Feature selection by logistic regression with an L1 penalty."""

import numpy as np
from sklearn.linear_model import LogisticRegressionCV
from sklearn.svm import l1_min_c

from lacuna.core.splits import Split

# The values of C that are tried are these multiples of the C at which the first column enters.
_STEPS = np.geomspace(1.5, 100, 8)


def lasso_columns(X: np.ndarray, labels: np.ndarray, splits: list[Split], seed: int) -> np.ndarray:
    """Return the `[columns]` mask of the columns that a cross-validated LASSO keeps.

    The penalty is the one with the least log loss over `splits`. If it keeps no column, or there
    is no split, all columns are kept.

    Args:
        X: `[rows, columns]` numbers without gaps, on any scale.
        labels: Each row's label, as a boolean.
        splits: Pairs of the training and the held-out row numbers.
        seed: The solver's seed.
    """
    varies = np.ptp(X, axis=0) > 0
    # A column of zeros and ones keeps its scale, so that a rare level does not get in cheaply.
    spread = np.where(varies & ~np.isin(X, [0, 1]).all(axis=0), X.std(axis=0), 1)
    X = (X - X.mean(axis=0)) / spread * varies
    if not splits or np.abs(labels @ X).max() < 1e-9:
        return np.ones(X.shape[1], bool)
    model = LogisticRegressionCV(
        Cs=l1_min_c(X, labels, loss="log", fit_intercept=False) * _STEPS,
        l1_ratios=[1],
        cv=splits,
        solver="liblinear",
        scoring="neg_log_loss",
        intercept_scaling=10,  # This weakens the penalty that liblinear puts on the intercept.
        tol=1e-3,
        random_state=seed,
        use_legacy_attributes=False,
    )
    kept = model.fit(X, labels).coef_[0] != 0
    return kept if kept.any() else ~kept

"""Feature selection by logistic regression with an L1 penalty."""

import numpy as np
from sklearn.linear_model import LogisticRegressionCV
from sklearn.svm import l1_min_c

from lacuna.core.splits import Split

_STEPS = np.geomspace(1.5, 100, 8)  # times the C at which the first column enters


def lasso_columns(X: np.ndarray, labels: np.ndarray, splits: list[Split], seed: int) -> np.ndarray:
    """Which columns the penalty with the least validation loss keeps, or all if none."""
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
        intercept_scaling=10,  # liblinear penalises the intercept too
        tol=1e-3,
        random_state=seed,
        use_legacy_attributes=False,
    )
    kept = model.fit(X, labels).coef_[0] != 0
    return kept if kept.any() else ~kept

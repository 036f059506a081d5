"""Figures worked out with scikit-learn alone, to check Lacuna's against."""

import numpy as np
from sklearn.metrics import roc_auc_score


def auroc_within_folds(predictions):
    """The folds' own AUROCs, each weighted by its size times the variance of its labels."""
    folds = [own for _, own in predictions.groupby("fold") if own["label"].nunique() == 2]
    areas = [roc_auc_score(own["label"], own["prediction"]) for own in folds]
    return np.average(areas, weights=[len(own) * own["label"].var(ddof=0) for own in folds])

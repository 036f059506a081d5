"""Curves and subgroups, beside independent references."""

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import (
    confusion_matrix,
    precision_recall_curve,
)

from lacuna.evaluation import curves
from lacuna.evaluation.breakdown import subgroups
from lacuna.targets import TwoClasses


def test_the_curves_equal_scikit_learns():
    rng = np.random.default_rng(0)
    risks = rng.random(400)
    labels = (rng.random(400) < risks).astype(float)
    precision, recall, _ = precision_recall_curve(labels, risks)
    found = curves.precision_recall(labels, risks)
    np.testing.assert_allclose([found, found.index], [precision[-2::-1], recall[-2::-1]])
    bins = TwoClasses().calibration(labels, risks, np.arange(400))
    expected = calibration_curve(labels, risks, n_bins=10, strategy="quantile")
    np.testing.assert_allclose([bins["observed"], bins["predicted"]], expected)
    (_, alarms), (_, hits) = confusion_matrix(labels, risks >= 0.2)
    assert curves.net_benefit(labels, risks, np.array([0.2])) == pytest.approx(
        (hits - alarms / 4) / 400
    )


def test_numbers_far_from_zero_keep_their_tertiles_and_codes():
    table = pd.DataFrame(
        {"year": np.resize(range(2008, 2020), 120), "code": np.resize([1000001, 1000002], 120)}
    )
    levels = subgroups(table, ["year", "code"])
    assert levels["year"].value_counts().tolist()[:3] == [40, 40, 40]
    assert set(levels["code"]) == {"1000001", "1000002"}

import lightgbm
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_predict
from sklearn.utils.estimator_checks import parametrize_with_checks

from lacuna.core.errors import LacunaError
from lacuna.core.splits import folds_by_patient
from lacuna.imputers.mean import MeanImputer
from lacuna.models.boosting import LightGBM
from lacuna.models.linear import Linear

X, Y = make_classification(300, 20, n_informative=5, weights=[0.8], random_state=0)
DAYS = np.exp(1.5 + 0.3 * X[:, 0] + np.random.default_rng(0).normal(0, 0.3, 300))
TREES = LightGBM(leaves=[4], max_trees=30, learning_rate=0.3, folds=2)


@parametrize_with_checks([MeanImputer(), Linear(C=1, folds=2, outcome="number")])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.exhaustive
@parametrize_with_checks(
    [
        Linear(folds=2),
        Linear(folds=2, outcome="number"),
        TREES,
        clone(TREES).set_params(outcome="number"),
    ]
)
def test_scikit_learns_contract_with_tuning(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_given_penalty_equals_scikit_learns_models(form):
    risks = Linear(C=0.1).fit(form(X), Y).predict_proba(form(X))
    np.testing.assert_allclose(risks, LogisticRegression(C=0.1).fit(X, Y).predict_proba(X), 1e-3)
    days = Linear(C=0.1, outcome="duration").fit(form(X), DAYS).predict(form(X))
    expected = np.expm1(Ridge(alpha=10).fit(X, np.log1p(DAYS)).predict(X))
    np.testing.assert_allclose(days, expected.clip(DAYS.min(), DAYS.max()), rtol=1e-3)


@pytest.mark.parametrize("labels", [Y, np.roll(Y, 7)], ids=["signal", "noise"])
def test_the_tuned_penalty_is_as_good_as_a_full_grids(labels):
    patients = np.arange(300) // 3
    head = Linear().fit(X, labels, patients)
    splits = folds_by_patient(patients, 5, 0, labels)

    def out_of_fold(C):
        return cross_val_predict(
            LogisticRegression(C=C), X, labels, cv=splits, method="predict_proba"
        )

    np.testing.assert_allclose(head.out_of_fold_, out_of_fold(head.chosen_["C"]), atol=5e-3)
    best = min(log_loss(labels, out_of_fold(C)) for C in np.logspace(-4, 2, 13))
    assert log_loss(labels, head.out_of_fold_) < best + 1e-3


def test_a_wild_record_gets_a_stay_within_the_training_range():
    head = Linear(outcome="duration").fit(X, DAYS)
    assert head.predict(1e3 * np.eye(20)[:1]) == pytest.approx(DAYS.max())


def test_lightgbm_reports_the_chosen_trees_own_validation_loss():
    gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)
    head = LightGBM(learning_rate=0.2, patience=10).fit(gappy, Y)
    assert log_loss(Y, head.out_of_fold_) == pytest.approx(min(head.curve_), abs=1e-3)
    booster = lightgbm.Booster(model_str=head.trees_)
    assert booster.num_trees() == head.chosen_["trees"]
    np.testing.assert_allclose(head.predict_proba(gappy)[:, 1], booster.predict(gappy))


@pytest.mark.parametrize(("positives", "message"), [(0, "only one class"), (1, "too few")])
def test_labels_that_cannot_be_cross_validated_are_refused(positives, message):
    with pytest.raises(LacunaError, match=message):
        Linear().fit(X, np.arange(300) < positives)


def test_rare_categories_do_not_crowd_a_useful_column_out_of_the_trees():
    rng = np.random.default_rng(0)
    useful = rng.normal(size=(400, 10))
    X, y = np.hstack([useful, np.eye(400)]), useful[:, 0] > 0
    trees = LightGBM(leaves=[4], max_trees=5).fit(X, y).trees_
    assert "[feature_fraction: 1]" in trees


def test_with_many_rows_one_fold_chooses_the_trees_and_all_validate_them(monkeypatch):
    monkeypatch.setattr("lacuna.models.boosting._ROWS_FOR_ONE_FOLD", 100)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    y = X[:, 0] * X[:, 1] > 0  # which no sum of stumps can learn
    head = LightGBM(leaves=[2, 8], learning_rate=0.3, max_trees=40).fit(X, y)
    assert head.chosen_["num_leaves"] == 8
    assert log_loss(y, head.out_of_fold_) == pytest.approx(min(head.curve_), abs=1e-3)

"""Every imputer and model gives a right result on awkward columns, or says why it cannot."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn.base import clone

from lacuna.imputers.baselines import KNN, MICE, MissForest
from lacuna.imputers.gplvm import GPLVMImputer
from lacuna.imputers.mean import MeanImputer
from lacuna.models.auto import Auto
from lacuna.models.boosting import LightGBM
from lacuna.models.csvm import SVM, ConstrainedSVC
from lacuna.models.epmd import EPMD
from lacuna.models.linear import Linear
from lacuna.models.logistic import Logistic
from lacuna.models.naive_bayes import NaiveBayes, UncertainNaiveBayes
from tests.awkward import (
    COLUMNS,
    SCALED,
    TOO_LARGE,
    examples,
    kinds,
    quick_cases,
    refused,
    seeds,
    table,
)

GPLVM = GPLVMImputer(steps=2, inducing=5, dimensions=2)
IMPUTERS = {
    "mean": MeanImputer(),
    "knn": KNN(),
    "mice": MICE(rounds=2),
    "missforest": MissForest(trees=2, rounds=1),
    "gplvm": GPLVM,
}
REGRESSORS = {
    "linear": Linear(folds=3),
    "lightgbm": LightGBM(leaves=[4], max_trees=5, folds=3),
    "auto": Auto(folds=2),
}
CLASSIFIERS = REGRESSORS | {
    "logistic": Logistic(folds=3),
    "naive_bayes": NaiveBayes(imputer=MeanImputer(), lasso=True, folds=3),
    "uncertain_naive_bayes": UncertainNaiveBayes(imputer=GPLVM, folds=3),
    "svm": SVM(imputer=MeanImputer(), C=1, gamma=0.5, max_exact_rows=20, rank=5, folds=3),
    "csvm": ConstrainedSVC(imputer=GPLVM, steps=1, folds=3),
    "sampled csvm": ConstrainedSVC(imputer=GPLVM, steps=1, draws=2, folds=3),
}
EMBEDDING = EPMD(steps=2, dim=2)
EVERY = IMPUTERS | CLASSIFIERS | {"epmd": EMBEDDING}


def inputs(name, kinds, rows, seed):
    """In single precision for an odd seed."""
    X = table(kinds, rows, seed).astype(np.float32 if seed % 2 else float)
    return np.nan_to_num(X) if name in ("linear", "auto") else X  # which take no gaps


def complaint_about(name, X):
    if name in ("svm", "csvm", "sampled csvm", "epmd") and (np.abs(X) > 1e6).any():
        return "standardise the columns first"
    gaps, spreads = np.isnan(X), np.fmax.reduce(X) - np.fmin.reduce(X)
    if name == "logistic" and not ((spreads > 1e-30) | (gaps != gaps[0])).any():
        return "no predictor varies"
    return None


@pytest.mark.parametrize("name", quick_cases(IMPUTERS, "mean", "knn", "gplvm"))
@examples(4)
@given(kinds, st.integers(1, 70), seeds)
@example(list(COLUMNS), 60, 0)
@example(list(COLUMNS), 1, 0)
@example(["empty", "constant"], 5, 0)
def test_an_imputer_fills_each_gap_within_its_columns_range(name, kinds, rows, seed):
    X = inputs(name, kinds, rows, seed)
    imputer = clone(IMPUTERS[name]).fit(X)
    new = np.vstack([X, X[:1] * np.nan, np.where(np.isnan(X[:1]), np.nan, 9e29)])
    filled, gaps = imputer.transform(new), np.isnan(new)
    np.testing.assert_array_equal(filled[~gaps], new[~gaps])
    low, high = np.nan_to_num([np.fmin.reduce(X), np.fmax.reduce(X)])
    assert ((low <= filled) & (filled <= high))[gaps].all()
    if hasattr(imputer, "posterior"):
        posterior = imputer.posterior(new)
        assert np.isfinite([posterior.mean, posterior.variance, *posterior.sample(2)]).all()
        assert (np.diff(posterior.interval(), axis=0) >= 0).all()


@pytest.mark.parametrize("name", quick_cases(CLASSIFIERS, "linear", "lightgbm", "logistic", "csvm"))
@examples(2)
@given(kinds, st.integers(12, 40), st.integers(2, 3), seeds)
@example(list(COLUMNS), 30, 2, 1)
@example(SCALED, 30, 2, 0)
@example(["empty", "constant"], 12, 2, 0)
@example(["one apart"], 12, 3, 0)
def test_a_classifier_gives_probabilities(name, kinds, rows, classes, seed):
    X, y = inputs(name, kinds, rows, seed), np.arange(rows) % classes
    model = clone(CLASSIFIERS[name])
    if complaint := complaint_about(name, X):
        with refused(complaint):
            model.fit(X, y)
        return
    model.fit(X, y)
    new = np.vstack([X, inputs(name, ["empty"] * len(kinds), 1, 0), np.full(len(kinds), 9e29)])
    for chances in (model.out_of_fold_, model.predict_proba(new)):
        assert ((chances >= 0) & (chances <= 1)).all()
        np.testing.assert_allclose(chances.sum(axis=1), 1)


@pytest.mark.parametrize("name", quick_cases(REGRESSORS, "linear", "lightgbm"))
@examples(2)
@given(kinds, st.sampled_from(list(COLUMNS)), st.sampled_from(["number", "duration"]), seeds)
@example(list(COLUMNS), "huge", "number", 1)
@example(["ordinary"], "huge", "number", 1)
@example(["empty", "constant"], "constant", "duration", 0)
def test_a_regressor_gives_finite_numbers(name, kinds, label, outcome, seed):
    X, y = inputs(name, kinds, 20, seed), np.abs(np.nan_to_num(table([label], 20, seed + 1)[:, 0]))
    model = clone(REGRESSORS[name]).set_params(outcome=outcome).fit(X, y)
    assert np.isfinite([model.out_of_fold_, model.predict(X)]).all()


@examples(4)
@given(kinds, st.integers(2, 30), seeds)
@example(list(COLUMNS), 30, 0)
@example(SCALED, 30, 0)
@example(["empty", "constant"], 2, 0)
def test_an_embedding_is_finite(kinds, rows, seed):
    X, model = table(kinds, rows, seed), clone(EMBEDDING)
    if complaint := complaint_about("epmd", X):
        with refused(complaint):
            model.fit(X)
        return
    assert np.isfinite(model.fit_transform(X)).all()
    assert np.isfinite(model.transform(np.full((2, len(kinds)), [[np.nan], [9e29]]))).all()


@pytest.mark.parametrize("name", quick_cases(EVERY, "mean", "gplvm", "linear", "svm", "epmd"))
def test_an_infinite_or_absurd_value_is_refused_in_training_and_after_it(name):
    X, y = table(["ordinary"] * 2, 12), np.arange(12) % 2
    fitted = clone(EVERY[name]).fit(X, y)
    for value in TOO_LARGE:
        X[3, 1] = value
        with refused("infinite, or beyond the limit"):
            clone(fitted).fit(X, y)
        with refused("infinite, or beyond the limit"):
            (fitted.predict if name in CLASSIFIERS else fitted.transform)(X)


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize(
    ("labels", "patients", "message"),
    [
        ([1] * 12, range(12), "only one class"),
        ([1] + [0] * 11, range(12), "too few patients have one of the classes"),
        ([0, 1] * 6, [7] * 12, "patients, but there are 1"),
        ([1], [7], "1 sample"),
        ([0, 1, np.nan] * 4, range(12), "y contains NaN"),
        (np.linspace(0, 1, 12), range(12), "continuous"),
    ],
)
def test_labels_that_cannot_be_learned_are_refused(name, labels, patients, message):
    with refused(message):
        clone(CLASSIFIERS[name]).fit(table(["ordinary"], len(labels)), labels, patients)


def test_a_gap_is_refused_by_a_model_that_takes_none():
    with refused("contains NaN"):
        Linear().fit(table(["gappy"], 12), np.arange(12) % 2)


def test_one_episode_cannot_be_embedded():
    with refused("at least two episodes"):
        clone(EMBEDDING).fit(table(["ordinary"], 1))

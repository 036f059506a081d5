"""The SVMs and naive Bayes as estimators."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.datasets import make_classification, make_moons
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from lacuna.core.errors import LacunaError
from lacuna.imputers.mean import MeanImputer
from lacuna.models.csvm import SVM, ConstrainedSVC
from lacuna.models.naive_bayes import NaiveBayes, UncertainNaiveBayes
from tests.awkward import exhaustive
from tests.helpers import SMALL_GPLVM, evaluate, stored_again

X, Y = make_classification(
    1200, 8, n_informative=3, n_redundant=0, weights=[0.8], shuffle=False, random_state=1
)
ORDER = np.random.default_rng(0).permutation(1200)
X, Y = X[ORDER] / X.std(axis=0), Y[ORDER]
GAPPY = np.where(np.random.default_rng(1).random(X.shape) < 0.25, np.nan, X)
TRAIN, TEST = slice(300), slice(300, None)
METHODS = ["expected_kernel", "deviation", "squared_similarity", "linear_similarity"]


@dataclass(repr=False, eq=False)
class StandardNormal(MeanImputer):
    """A posterior that is known exactly."""

    def posterior(self, X):
        def sample(count, seed, keys):
            return np.where(
                np.isnan(X), np.random.default_rng(seed).normal(size=(count, *X.shape)), X
            )

        return SimpleNamespace(mean=np.nan_to_num(X), variance=np.isnan(X) * 1.0, sample=sample)


def decisions(model, rows):
    slope, intercept = model.lines_[0]
    return (model._scores(rows)[:, 0] - intercept) / slope


def auroc(model, data=X):
    return roc_auc_score(Y[TEST], model.fit(data[TRAIN], Y[TRAIN]).predict_proba(data[TEST])[:, 1])


@parametrize_with_checks([UncertainNaiveBayes(folds=3)])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.exhaustive
@parametrize_with_checks([SVM(C=1, gamma=0.5, folds=3, imputer=MeanImputer())])
def test_scikit_learns_contract_for_the_svm(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("balance", "weights"), [exhaustive("none", None), ("weights", "balanced")]
)
@pytest.mark.parametrize("penalty", METHODS)
def test_without_gaps_or_a_penalty_it_is_scikit_learns_svc(penalty, balance, weights):
    ours = ConstrainedSVC(C=5, gamma=0.1, lam=0, draws=2, penalty=penalty, balance=balance)
    theirs = SVC(C=5, gamma=0.1, tol=1e-8, class_weight=weights).fit(X[TRAIN], Y[TRAIN])
    found = decisions(ours.fit(X[TRAIN], Y[TRAIN]), X[TEST])
    np.testing.assert_allclose(found, theirs.decision_function(X[TEST]), atol=1e-4)


@pytest.mark.parametrize("penalty", ["expected_kernel", "deviation"])
def test_a_new_patients_decision_is_its_mean_over_what_the_gaps_could_hold(penalty):
    model = ConstrainedSVC(
        imputer=StandardNormal(), C=5, gamma=0.1, lam=1, draws=2, penalty=penalty
    )
    model.fit(GAPPY[TRAIN], Y[TRAIN])
    row = np.r_[np.nan, X[-1, 1], np.nan, X[-1, 3:]][None]
    sampled = decisions(model, StandardNormal().posterior(row).sample(20_000, 0, None)[:, 0])
    assert decisions(model, row)[0] == pytest.approx(sampled.mean(), abs=3 * stats.sem(sampled))
    assert abs(decisions(model, np.nan_to_num(row))[0] - sampled.mean()) > 10 * stats.sem(sampled)


def test_uncertainty_keeps_a_hard_margin_from_overfitting():
    settings = {"imputer": StandardNormal(), "C": 1e4, "gamma": 0.05}
    assert auroc(ConstrainedSVC(**settings), GAPPY) > auroc(SVM(**settings), GAPPY) + 0.02


def test_descent_finds_the_columns_that_matter():
    model = SVM()
    assert auroc(model) > auroc(SVM(C=0.25, gamma=0.7 / 8, loss="squared_hinge")) + 0.005
    gamma = model.models_[0].gamma
    assert gamma[:3].mean() > 2 * gamma[3:].max()


@pytest.mark.exhaustive
def test_descent_finds_a_narrow_enough_kernel():
    moons, labels = make_moons(400, noise=0.15, random_state=0)
    assert SVM().fit(moons[:200], labels[:200]).score(moons[200:], labels[200:]) > 0.96


@pytest.mark.parametrize("given", ["C", "gamma", "lam"])
def test_a_given_value_stays_and_the_others_are_learned(given):
    starts = {"C": 0.25, "gamma": 0.7 / np.nan_to_num(GAPPY[:120]).var(axis=0).sum(), "lam": 1}
    model = ConstrainedSVC(imputer=StandardNormal(), penalty="deviation", draws=2, steps=2, folds=3)
    model.set_params(**{given: 0.3}).fit(GAPPY[:120], Y[:120])
    assert model.chosen_[given] == 0.3
    assert (np.ptp(model.models_[0].gamma) == 0) == (given == "gamma")
    assert all(model.chosen_[name] != pytest.approx(start) for name, start in starts.items())


def test_tuning_and_selection_do_not_flatter_the_validation_score():
    noise = np.random.default_rng(0).normal(size=(4, 120, 150))
    labels, model = np.arange(120) % 2, SVM(lasso=True, steps=6, folds=3)
    scores = [roc_auc_score(labels, model.fit(each, labels).out_of_fold_[:, 1]) for each in noise]
    assert np.mean(scores) < 0.57


def test_the_lasso_drops_noise_and_what_it_drops_has_no_effect():
    wide = np.hstack([X, np.random.default_rng(3).normal(size=(1200, 30))])
    model = SVM(C=1, gamma=0.1, lasso=True).fit(wide[TRAIN], Y[TRAIN])
    kept = model.models_[0].gamma > 0
    assert kept[:3].any()
    assert model.chosen_["columns"] == kept.sum() < 20
    np.testing.assert_allclose(model.predict_proba(wide * kept), model.predict_proba(wide))


@pytest.mark.parametrize("balance", ["weights", "downsample"])
@pytest.mark.parametrize("model", [SVM(C=1, gamma=0.1), NaiveBayes()], ids=repr)
def test_probabilities_keep_the_real_prevalence(model, balance):
    fitted = clone(model).set_params(balance=balance).fit(X[:600], Y[:600])
    assert fitted.predict_proba(X[600:])[:, 1].mean() == pytest.approx(Y[600:].mean(), abs=0.03)


def test_down_sampling_trains_on_equal_classes():
    model = SVM(C=1e-4, gamma=0.1, balance="downsample").fit(X[TRAIN], Y[TRAIN])
    assert len(model.models_[0].weights) == 2 * Y[TRAIN].sum()  # at this C, every row supports


@pytest.mark.parametrize("penalty", ["expected_kernel", "deviation"])
def test_the_low_rank_kernel_stays_near_the_exact_one(penalty):
    exact = ConstrainedSVC(
        imputer=StandardNormal(), C=1, gamma=0.05, lam=1, draws=2, penalty=penalty
    )
    thin = clone(exact).set_params(max_exact_rows=100, rank=120)
    risks = [m.fit(GAPPY[TRAIN], Y[TRAIN]).predict_proba(GAPPY[TEST])[:, 1] for m in (exact, thin)]
    assert len(thin.models_[0].weights) == 120
    assert np.abs(risks[0] - risks[1]).mean() < 0.015


def test_a_class_with_one_patient_does_not_stop_the_others():
    labels = np.where(np.arange(150) == 0, "rare", np.array(["a", "b"])[Y[:150]])
    chances = SVM(steps=2, folds=3).fit(X[:150], labels).predict_proba(X[TEST])
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert roc_auc_score(Y[TEST], chances[:, 1]) > 0.8
    assert chances[:, 2].mean() < 0.03


def test_naive_bayes_is_scikit_learns_but_for_its_one_extra_row():
    ours, theirs = NaiveBayes().fit(X, Y), GaussianNB(priors=[0.5, 0.5]).fit(X, Y)
    expected = np.diff(theirs.predict_log_proba(X))[:, 0]
    np.testing.assert_allclose(decisions(ours, X), expected, rtol=0.05, atol=0.05)


def test_uncertain_naive_bayes_averages_its_densities_over_the_gaps():
    model = UncertainNaiveBayes(imputer=StandardNormal()).fit(GAPPY, Y)
    draws = StandardNormal().posterior(GAPPY).sample(50, 0, None)
    sampled = GaussianNB(priors=[0.5, 0.5]).fit(draws.reshape(-1, 8), np.tile(Y, 50))
    row = np.r_[np.nan, X[0, 1], np.nan, X[0, 3:]][None]
    versions = StandardNormal().posterior(row).sample(100_000, 0, None)[:, 0]
    densities = np.exp(sampled.predict_joint_log_proba(versions)).mean(axis=0)
    assert decisions(model, row)[0] == pytest.approx(np.diff(np.log(densities))[0], abs=0.03)


@pytest.mark.parametrize("values", [[1], [1, 2, 3]], ids=["flags", "counts"])
def test_rare_values_in_standardised_columns_do_not_swamp_naive_bayes(values):
    rng = np.random.default_rng(0)
    rare = rng.choice(values, (1200, 10)) * (rng.random((1200, 10)) < 0.015)
    briers = [
        brier_score_loss(Y[600:], NaiveBayes().fit(data[:600], Y[:600]).predict_proba(data[600:]))
        for data in (X, np.c_[X, scale(rare)])
    ]
    assert briers[1] < briers[0] + 0.015 < Y.var() - 0.03


def test_the_calibration_serves_a_final_model_of_another_scale():
    class Rescaled(NaiveBayes):
        def _fit_parts(self, *data):
            *folds, last = super()._fit_parts(*data)
            return [*folds, SimpleNamespace(scores=lambda *a: 9 * last.scores(*a) + 4, chosen={})]

    np.testing.assert_allclose(*(m.fit(X, Y).predict_proba(X) for m in (Rescaled(), NaiveBayes())))


@pytest.mark.exhaustive
def test_the_lasso_takes_any_scale_a_class_of_two_and_constant_columns():
    model = NaiveBayes(lasso=True, balance="downsample")
    assert auroc(model, X * np.geomspace(0.01, 1000, 8)) == pytest.approx(auroc(model))
    for data, labels in [(X, np.arange(1200) < 2), (0 * X + 0.1, Y)]:
        risks = model.fit(data, labels).predict_proba(data)[:, 1]
        assert risks.mean() == pytest.approx(labels.mean(), abs=0.01)


def test_asking_for_draws_or_a_weight_is_asking_for_the_papers_penalty():
    model = ConstrainedSVC(C=1, gamma=np.full(8, 0.1))
    assert model.fit(X[TRAIN], Y[TRAIN]).chosen_["penalty"] == "expected_kernel"
    assert model.set_params(lam=2).fit(X[TRAIN], Y[TRAIN]).chosen_["penalty"] == "deviation"


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ConstrainedSVC(imputer=MeanImputer()), "needs a posterior"),
        (SVM(gamma=[1, 2]), "2 values for 8 columns"),
        (SVM(folds=2), "3 or more"),
    ],
)
def test_a_wrong_setting_is_refused(model, message):
    with pytest.raises(LacunaError, match=message):
        model.fit(X, Y)


@pytest.mark.parametrize(
    "overrides",
    [
        ["model=csvm", "model.draws=3", "model.gamma=0.02", "model.C=1", "model.lam=1"],
        exhaustive(["model=csvm_paper", "model.draws=3", "model.gamma=0.02"]),
        exhaustive(["model=uncertain_naive_bayes", "task=discharge"]),
    ],
)
@pytest.mark.exhaustive
def test_a_runs_stored_state_predicts_the_same(cohort, overrides):
    pipeline, result = evaluate(cohort, *overrides, *SMALL_GPLVM, "imputer.correct=false")
    assert result.predictions.iloc[:, -1].nunique() > 20
    held_out = cohort.take(result.predictions["episode_id"].pipe(cohort.ids.intersection))
    restored = stored_again(pipeline)
    np.testing.assert_allclose(restored.predict(held_out), pipeline.predict(held_out))

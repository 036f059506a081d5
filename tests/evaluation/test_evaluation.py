import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference

from lacuna.evaluation import metrics, roc
from lacuna.evaluation.intervals import Bootstrap
from lacuna.targets import Number, TwoClasses

RNG = np.random.default_rng(0)
LABELS = (RNG.random(300) < 0.2).astype(int)
RISKS = (0.3 * LABELS + 0.7 * RNG.random(300)).round(1)  # many ties


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        (metrics.auroc, reference.roc_auc_score),
        (metrics.auprc, reference.average_precision_score),
        (metrics.brier, reference.brier_score_loss),
        (metrics.mae, reference.mean_absolute_error),
    ],
)
def test_weighted_metrics_equal_scikit_learns_on_repeated_rows(metric, expected):
    weights = np.random.default_rng(1).poisson(1, size=(4, 300))
    weights[0, RISKS.max() == RISKS] = 0
    wanted = [expected(LABELS.repeat(w), RISKS.repeat(w)) for w in weights]
    np.testing.assert_allclose(metric(LABELS, RISKS, weights.astype(float)), wanted)


def test_interval_agrees_with_scipys_bootstrap():
    found = Number().intervals(LABELS, RISKS, Bootstrap(np.arange(300), 4000))["mae"]
    expected = stats.bootstrap([np.abs(LABELS - RISKS)], np.mean, method="percentile", rng=1)
    assert found == pytest.approx(expected.confidence_interval, abs=0.002)


def test_copies_of_a_patients_episode_do_not_narrow_the_interval():
    once = TwoClasses().intervals(LABELS, RISKS, Bootstrap(np.arange(300), 200))
    copies = Bootstrap(np.arange(300).repeat(4), 200)
    copied = TwoClasses().intervals(LABELS.repeat(4), RISKS.repeat(4), copies)
    np.testing.assert_allclose(list(copied.values()), list(once.values()))


def test_draws_without_a_positive_are_left_out():
    labels = np.array([1, 0, 0, 0])
    found = TwoClasses().intervals(labels, labels * 0.9, Bootstrap(np.arange(4), 100))
    assert found["auroc"] == (1, 1)


def test_hand_and_tills_auroc_equals_scikit_learns_over_the_classes_that_occur():
    labels = RNG.choice(4, 300, p=[0.5, 0.3, 0.15, 0.05])
    chances = RNG.integers(1, 5, (300, 4)) + 2.0 * np.eye(4)[labels]
    chances /= chances.sum(axis=1, keepdims=True)
    weights = np.vstack([RNG.poisson(1, 300), labels < 2]).astype(int)
    rows = np.arange(300).repeat(weights[0])
    two = [reference.roc_auc_score(labels[labels < 2] == k, chances[labels < 2, k]) for k in (0, 1)]
    wanted = [reference.roc_auc_score(labels[rows], chances[rows], multi_class="ovo"), np.mean(two)]
    np.testing.assert_allclose(metrics.mc_auroc(labels, chances, weights.astype(float)), wanted)


def test_the_paired_interval_agrees_with_scipys_paired_bootstrap():
    other, bootstrap = (
        RISKS + np.random.default_rng(2).normal(0, 0.1, 300),
        Bootstrap(np.arange(300), 4000),
    )
    first, second = (Number().resampled(LABELS, each, bootstrap) for each in (RISKS, other))
    found, gains = first - second, np.abs(LABELS - RISKS) - np.abs(LABELS - other)
    expected = stats.bootstrap([gains], np.mean, method="percentile", rng=1).confidence_interval
    assert (found.value, *found.limits) == pytest.approx((gains.mean(), *expected), abs=1e-3)
    assert found.p == pytest.approx(stats.ttest_1samp(gains, 0).pvalue, abs=0.03)
    assert (first - first).p == 1


@pytest.mark.parametrize("risks", [RISKS, RISKS + RNG.normal(0, 0.1, 300)], ids=["ties", "none"])
def test_the_roc_curve_is_scikit_learns_and_lies_in_its_band(risks):
    curve = roc.roc_curve(LABELS, risks, Bootstrap(np.arange(300), 200))
    rates, hits, _ = reference.roc_curve(LABELS, risks)
    np.testing.assert_allclose(curve["sensitivity"], np.interp(roc.RATES, rates, hits))
    value, low, high = roc.at_fixed_rates(curve)[0.2]
    assert low < value < high < low + 0.35


@pytest.mark.parametrize("risks", [RISKS, RISKS + RNG.normal(0, 0.1, 300)], ids=["ties", "none"])
def test_a_threshold_is_the_best_that_reaches_its_aim(risks):
    rates, hits, _ = reference.roc_curve(LABELS, risks, drop_intermediate=False)
    places = (hits >= 0.85).argmax(), np.flatnonzero(1 - rates >= 0.85)[-1]
    for threshold, place in zip(roc.thresholds(LABELS, risks).values(), places, strict=True):
        point = roc.operating_point(LABELS, risks >= threshold, Bootstrap(np.arange(300), 50))
        assert (point["sensitivity"], point["specificity"]) == pytest.approx(
            (hits[place], 1 - rates[place])
        )
        assert point["precision"] == reference.precision_score(LABELS, risks >= threshold)

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference

from lacuna.evaluation import metrics
from lacuna.evaluation.intervals import bootstrap_intervals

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
    found = bootstrap_intervals("number", LABELS, RISKS, np.arange(300), 4000, seed=0)["mae"]
    expected = stats.bootstrap([np.abs(LABELS - RISKS)], np.mean, method="percentile", rng=1)
    assert found == pytest.approx(expected.confidence_interval, abs=0.002)


def test_copies_of_a_patients_episode_do_not_narrow_the_interval():
    columns = (LABELS, RISKS, np.arange(300))
    once = bootstrap_intervals("classes", *columns, 200, seed=0)
    copied = bootstrap_intervals("classes", *(c.repeat(4) for c in columns), 200, seed=0)
    np.testing.assert_allclose(list(copied.values()), list(once.values()))


def test_draws_without_a_positive_are_left_out():
    labels = np.array([1, 0, 0, 0])
    found = bootstrap_intervals("classes", labels, labels * 0.9, np.arange(4), 100, seed=0)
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

"""The calibration figures, beside statsmodels' and on simulations whose truth is known."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit

from lacuna.evaluation.calibration import (
    INTERCEPT,
    RATIO,
    SLOPE,
    Calibration,
    in_words,
    smooth_curve,
)
from lacuna.evaluation.intervals import Bootstrap
from lacuna.evaluation.logistic_fit import LogisticFit
from lacuna.targets import TwoClasses


def simulated(rows, slope=1.0, shift=0.0, seed=0):
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(-1.5, 1.5, rows)
    return (rng.random(rows) < expit(shift + slope * log_odds)) * 1.0, expit(log_odds)


def reference(labels, columns, **options):
    return sm.GLM(labels, columns, sm.families.Binomial(), **options).fit(tol=1e-12).params


@pytest.mark.parametrize(("slope", "shift"), [(1, 0), (0.1, -1), (3, 2), (-1, -5)])
def test_the_figures_are_those_of_statsmodels(slope, shift):
    labels, risks = simulated(400, slope, shift)
    assert Calibration(labels, risks).figures() == pytest.approx(
        {
            SLOPE: reference(labels, sm.add_constant(logit(risks)))[1],
            INTERCEPT: reference(labels, np.ones(400), offset=logit(risks))[0],
            RATIO: labels.sum() / risks.sum(),
        },
        abs=1e-7,
    )


def test_each_resample_is_fitted_as_statsmodels_fits_it():
    labels, risks = simulated(120)
    columns = sm.add_constant(logit(risks))
    weights = np.random.default_rng(0).multinomial(120, np.full(120, 1 / 120), 10) * 1.0
    expected = [reference(labels, columns, freq_weights=own) for own in weights]
    np.testing.assert_allclose(LogisticFit(labels, columns).refitted(weights), expected, atol=1e-3)


def test_the_intervals_resample_patients_and_may_leave_the_range_of_a_share():
    labels, risks = simulated(1500, slope=1.6, shift=-0.5)
    once = Calibration(labels, risks).intervals(Bootstrap(np.arange(1500)))
    fit = sm.Logit(labels, sm.add_constant(logit(risks))).fit(disp=0)
    assert once[SLOPE] == pytest.approx(fit.conf_int()[1], abs=0.05)
    assert once[INTERCEPT][1] < 0
    assert once[SLOPE][0] > 1
    copied = Calibration(labels.repeat(2), risks.repeat(2))
    twice = copied.intervals(Bootstrap(np.arange(1500).repeat(2)))
    pd.testing.assert_frame_equal(pd.DataFrame(twice), pd.DataFrame(once))


@pytest.mark.parametrize(
    ("risks", "folds"),
    [
        ([0.3] * 8, None),
        ([0.3, 0.4] * 4, np.array([1, 2] * 4)),
        ([0.1, 0.2, 0.3, 0.4, 0.41, 0.6, 0.7, 0.8], None),
        ([0.1, 0.2, 0.3, 0.4, 0.4, 0.6, 0.7, 0.8], None),
        ([0.0] * 4 + [1.0] * 4, None),
    ],
)
def test_constant_or_separating_risks_have_no_slope(risks, folds):
    arrays = np.repeat([0.0, 1.0], 4), np.array(risks)
    figures = TwoClasses().held_out_figures(*arrays, Bootstrap(np.arange(8), 50, folds=folds))
    assert list(figures[0]) == list(figures[1]) == ["auroc", "auprc", "brier", INTERCEPT, RATIO]
    assert json.dumps(figures, allow_nan=False)
    assert "have no slope" in in_words(*arrays, *figures)


def test_risks_of_zero_and_one_that_are_wrong_give_a_low_slope():
    labels, risks = simulated(300)
    assert 0 < Calibration(labels, risks.round()).figures()[SLOPE] < 0.2


@pytest.mark.parametrize("count", [5, 50])
def test_the_folds_intercepts_do_not_bias_the_slope(count):
    slopes, folds = [], np.arange(200) % count
    for seed in range(60):
        labels, risks = simulated(200, seed=seed)
        # As in cross-validation, a fold with more events gets lower risks.
        shares = pd.Series(labels).groupby(folds).transform("mean").to_numpy()
        risks = expit(logit(risks) - 2 * (shares - labels.mean()) / shares.std() / 3)
        slopes.append([Calibration(labels, risks, own).figures()[SLOPE] for own in (folds, None)])
    within, pooled = np.median(slopes, axis=0)
    assert within == pytest.approx(1, abs=0.12)
    assert pooled < 0.8


def test_the_curve_is_a_regression_on_a_restricted_cubic_spline():
    labels, risks = simulated(2000, slope=0.6)
    curve = smooth_curve(labels, risks, Bootstrap(np.arange(2000), 100))
    knots = np.quantile(logit(risks), [0.05, 0.35, 0.65, 0.95])

    def truncated_powers(x):
        cubes = (x[:, None] - knots).clip(0) ** 3
        steps = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
        return np.c_[np.ones(len(x)), x, steps[:, :-1] - steps[:, -1:]]

    at = logit(curve["predicted"].to_numpy())
    expected = expit(truncated_powers(at) @ reference(labels, truncated_powers(logit(risks))))
    np.testing.assert_allclose(curve["observed"], expected, atol=1e-4)
    assert pd.Series(expit(0.6 * at)).between(curve["low"], curve["high"]).mean() > 0.8
    assert (risks >= curve["predicted"].max() - 1e-9).sum() == 10


@pytest.mark.parametrize(
    ("ratio", "slope", "words"),
    [
        ((1.0, 0.9, 1.1), (1.0, 0.9, 1.1), "are about right on average, and are about as spread"),
        ((1.3, 1.1, 1.5), (0.7, 0.6, 0.8), "are too low on average, and are too extreme"),
        ((0.8, 0.6, 1.1), (0.7, 0.4, 1.1), "may be too high on average, and may be too extreme"),
        ((1.09, 1.01, 1.2), (1.5, 1.2, 1.8), "slightly too low on average, and are too cautious"),
        ((1.0, 0.5, 1.6), (1.0, 0.4, 2.0), "the data are too few to be sure"),
        ((1.0, 0.9, 1.1), (1.0, -0.4, 2.0), "do not clearly rise with the real risk"),
    ],
)
def test_the_sentence_claims_no_more_than_the_intervals_show(ratio, slope, words):
    figures, intervals = {RATIO: ratio[0], SLOPE: slope[0]}, {RATIO: ratio[1:], SLOPE: slope[1:]}
    sentence = in_words(np.ones(568), np.full(1038, 0.5), figures, intervals)
    assert sentence.startswith("The model predicted 519 events and 568 occurred: its risks ")
    assert words in sentence

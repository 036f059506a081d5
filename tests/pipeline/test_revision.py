"""The steps of updating, beside statsmodels and on sites whose right step is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse
from scipy.special import expit

from lacuna.core.splits import folds_by_patient
from lacuna.pipeline.revision import INTERCEPT, REFIT, SLOPE, Site, choose, recalibrate, refit
from lacuna.targets import Number, TwoClasses

ROWS = 1500
_rng = np.random.default_rng(0)
X = _rng.normal(size=(ROWS, 3))
OLD, NOISE = X[:, :1] * 1.2 - 1, _rng.random(ROWS)


def site_with(odds, columns=X):
    labels = pd.Series((expit(odds) > NOISE).astype(int))
    return Site(TwoClasses(np.arange(2)), OLD, columns, labels)


def test_recalibration_is_statsmodels_logistic_regression():
    site = site_with(0.5 * OLD[:, 0] + 0.4)
    family, y = sm.families.Binomial(), site.labels
    shift = sm.GLM(y, np.ones(ROWS), family, offset=OLD[:, 0]).fit().params
    assert recalibrate(site, INTERCEPT).intercept == pytest.approx(shift, abs=3e-3)
    line, found = sm.GLM(y, sm.add_constant(OLD), family).fit().params, recalibrate(site, SLOPE)
    assert [found.intercept.item(), found.slope.item()] == pytest.approx(list(line), abs=3e-3)


def test_few_events_count_as_half_an_event_more():
    labels = pd.Series((np.arange(100) < 3).astype(int))
    site = Site(TwoClasses(np.arange(2)), np.zeros((100, 1)), X[:100], labels)
    assert expit(recalibrate(site, INTERCEPT).intercept) == pytest.approx(3.5 / 101, rel=1e-4)


def test_a_number_is_recalibrated_as_by_median_regression():
    y = pd.Series(1000 * (3 + 2 * OLD[:, 0] + np.log(NOISE)))
    found = recalibrate(Site(Number(), 1000 * OLD, X, y), SLOPE)
    line = sm.QuantReg(y, sm.add_constant(1000 * OLD)).fit().params
    assert [found.intercept.item(), found.slope.item()] == pytest.approx(list(line), rel=0.01)


@pytest.mark.parametrize("columns", [X, sparse.csr_array(X)], ids=["dense", "sparse"])
def test_a_refit_lies_between_recalibration_and_a_local_regression(columns):
    site = site_with(OLD[:, 0] + X[:, 1], columns)
    local = sm.Logit(site.labels, sm.add_constant(X)).fit(disp=False).fittedvalues
    np.testing.assert_allclose(refit(site, 1e4).scores(OLD, columns)[:, 0], local, atol=0.02)
    line = recalibrate(site, SLOPE).scores(OLD, None)
    np.testing.assert_allclose(refit(site, 1e-6).scores(OLD, columns), line, atol=0.02)


def test_a_gap_in_a_column_of_its_own_unit_counts_as_the_mean():
    known = np.where(np.arange(ROWS)[:, None] % 4 == [4, 0, 4], np.nan, X)
    filled = np.where(np.isnan(known), np.nanmean(known, axis=0), known)
    site = site_with(OLD[:, 0] + X[:, 1], 7.4 + known / 20)
    found = refit(replace(site, is_scaled=False), 1e4).scores(OLD, site.X)[:, 0]
    local = sm.Logit(site.labels, sm.add_constant(filled)).fit(disp=False).fittedvalues
    np.testing.assert_allclose(found, local, atol=0.02)


@pytest.mark.parametrize(
    ("odds", "step"),
    [(OLD[:, 0] + 1, INTERCEPT), (0.3 * OLD[:, 0], SLOPE), (OLD[:, 0] - X[:, 2], REFIT)],
)
def test_the_simplest_step_that_suits_the_site_is_chosen(odds, step):
    patients = np.arange(ROWS)
    choice = choose(site_with(odds), patients, folds_by_patient(patients, 5, 0))
    assert choice.revision.step == step
    assert np.abs(expit(choice.revision.scores(OLD, X)[:, 0]) - expit(odds)).mean() < 0.025

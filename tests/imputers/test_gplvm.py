import subprocess
import sys

import numpy as np
import pyro
import pytest
import torch
from scipy import stats
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import BayesianRidge
from sklearn.utils.estimator_checks import parametrize_with_checks

from lacuna.core.errors import LacunaError
from lacuna.imputers.baselines import KNN, MICE, MissForest
from lacuna.imputers.chains import Chain, Forest, Line
from lacuna.imputers.gplvm import GPLVMImputer
from lacuna.pipeline.state import fingerprint, write_state
from tests.awkward import exhaustive

LAB, TWIN, SCORE, COUNT, FLAG, CONSTANT, EMPTY = range(7)
SMALL = {"dimensions": 3, "inducing": 15, "steps": 25}


def records(n, seed):
    """The truth, and the same with a quarter of it hidden."""
    rng = np.random.default_rng(seed)
    state, own = rng.normal(size=(2, n))
    columns = [
        np.exp(state + own + rng.normal(0, 0.2, n)),
        np.exp(state + own + rng.normal(0, 0.2, n)),
        np.clip(np.rint(4 - state + rng.normal(0, 0.5, n)), 1, 5) / 2,
        rng.poisson(np.exp(2.5 + 0.5 * state)),
        state + rng.normal(0, 0.7, n) > 0.5,
        np.full(n, 7.5),
        np.full(n, np.nan),
    ]
    truth = np.column_stack(columns)
    return truth, np.where(rng.random(truth.shape) < 0.25, np.nan, truth)


TRAIN = records(700, 0)[1]
TRUTH, NEW = records(2000, 1)
GAPS = np.isnan(NEW)


@pytest.fixture(scope="module")
def fitted():
    return GPLVMImputer(**SMALL).fit(TRAIN)


@pytest.fixture(scope="module")
def posterior(fitted):
    return fitted.posterior(NEW)


@parametrize_with_checks([KNN(), MICE(2)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.exhaustive
@parametrize_with_checks([GPLVMImputer(dimensions=2, inducing=4, steps=1), MissForest(2, 1)])
def test_scikit_learns_checks_of_the_slower_imputers(estimator, check):
    check(estimator)


def test_observed_cells_never_change(fitted, posterior):
    odd = NEW.copy()
    odd[:, :4] *= 1e3  # outside every training range
    np.testing.assert_array_equal(fitted.transform(odd)[~GAPS], odd[~GAPS])
    for values in (posterior.estimate, posterior.mean, *posterior.interval(), *posterior.sample(2)):
        np.testing.assert_array_equal(values[~GAPS], NEW[~GAPS])
    assert not posterior.variance[~GAPS].any()


@pytest.mark.parametrize("imputer", [None, exhaustive(KNN()), MICE(), exhaustive(MissForest(5, 2))])
def test_estimates_beat_the_median_and_are_values_that_the_column_can_hold(imputer, posterior):
    found = [posterior.estimate, *posterior.interval(), *posterior.sample(2)]
    if imputer:
        found = [imputer.fit(TRAIN).transform(NEW)]
    for values in found:
        held = [set(column[gaps]) for column, gaps in zip(values.T, GAPS.T, strict=True)]
        assert min(held[LAB]) > 0
        assert held[SCORE] <= {0.5, 1, 1.5, 2, 2.5}
        assert all(count >= 0 and count % 1 == 0 for count in held[COUNT])
        assert held[FLAG] <= {0, 1}
        assert (held[CONSTANT], held[EMPTY]) == ({7.5}, {0})
    errors = [
        np.abs(guess - TRUTH[:, :5]) * GAPS[:, :5]
        for guess in (found[0][:, :5], np.nanmedian(TRAIN[:, :5], axis=0))
    ]
    better = errors[0].sum(axis=0) < 0.9 * errors[1].sum(axis=0)
    assert better[SCORE if isinstance(imputer, KNN) else LAB :].all()  # skew defeats a mean


@pytest.mark.parametrize("level", [0.5, 0.95])
def test_intervals_hold_their_share_and_widen_with_the_gaps(posterior, level):
    low, high = posterior.interval(level)
    inside = (low <= TRUTH) & (high >= TRUTH)
    assert inside[:, :2][GAPS[:, :2]].mean() == pytest.approx(level, abs=0.1 * (1.2 - level))
    widths = np.log(high[:, LAB] / low[:, LAB])
    alone, both = (np.median(widths[GAPS[:, LAB] & gap]) for gap in (~GAPS[:, TWIN], GAPS[:, TWIN]))
    assert both > 2.5 * alone


def test_a_yes_or_no_gets_a_calibrated_chance(posterior):
    chances, truth = (values[GAPS[:, FLAG], FLAG] for values in (posterior.mean, TRUTH))
    for rows in np.array_split(np.argsort(chances), 3):
        assert chances[rows].mean() == pytest.approx(truth[rows].mean(), abs=0.1)
    assert np.ptp(chances) > 0.8


def test_samples_have_the_stated_moments_and_are_joint(fitted):
    posterior = fitted.posterior([[np.nan, np.nan, 1.5, np.nan, 1, 7.5, np.nan]])
    draws = posterior.sample(20_000)[:, 0]
    np.testing.assert_allclose(draws.mean(axis=0), posterior.mean[0], rtol=0.05)
    assert draws[:, COUNT].var() == pytest.approx(posterior.variance[0, COUNT], rel=0.1)
    assert stats.spearmanr(draws[:, LAB], draws[:, TWIN]).statistic > 0.85


def test_a_rows_result_is_the_same_alone_and_in_any_batch(fitted, posterior):
    def results(found):
        return np.array([found.estimate, found.variance, *found.interval(), *found.sample(2, 5)])

    together = results(posterior)
    for rows in [[3], [1500], list(range(1999, 0, -7))]:
        np.testing.assert_allclose(
            results(fitted.posterior(NEW[rows])), together[:, rows], 1e-6, 1e-9
        )


def test_equal_rows_draw_apart_when_they_have_keys(fitted):
    posterior = fitted.posterior(np.full((50, 7), np.nan))
    assert len(set(posterior.sample(1)[0, :, LAB])) == 1
    assert len(set(posterior.sample(1, keys=np.arange(50))[0, :, LAB])) > 40


def test_two_fits_in_one_process_are_independent(fitted):
    before, random_state = fingerprint(fitted), torch.get_rng_state()
    GPLVMImputer(**SMALL, random_state=1).fit(TRAIN[:50, :3])
    assert fingerprint(GPLVMImputer(**SMALL).fit(TRAIN)) == fingerprint(fitted) == before
    assert not list(pyro.get_param_store())
    assert torch.equal(torch.get_rng_state(), random_state)


@pytest.mark.parametrize("batch_size", [exhaustive(1000), 150])
def test_a_known_latent_curve_is_recovered(batch_size):
    rng = np.random.default_rng(0)
    t = rng.uniform(-1.5, 1.5, 600)
    curve = np.column_stack([t, np.sin(1.2 * t), t**3, np.cos(2 * t), t**2])
    X = curve + rng.normal(0, 0.05, curve.shape)
    plain = {"warp": False, "correlated_noise": False, "correct": False}
    imputer = GPLVMImputer(dimensions=1, inducing=12, steps=80, batch_size=batch_size, **plain)
    X[400:, 3:] = np.nan  # both are uncorrelated with what is left
    posterior = imputer.fit(X[:400]).posterior(X[400:])
    assert abs(stats.spearmanr(posterior.latent[:, 0], t[400:]).statistic) > 0.99
    assert np.abs(posterior.estimate - curve[400:])[:, 3:].mean() < 0.07


def test_the_correction_learns_an_interaction_that_the_latent_space_misses():
    X = np.random.default_rng(0).normal(size=(900, 6))
    X[:, 0] = X[:, 1] * X[:, 2]
    new = np.column_stack([np.full(200, np.nan), X[700:, 1:]])
    fills = (GPLVMImputer(**SMALL, correct=on).fit(X[:700]).transform(new) for on in (True, False))
    corrected, plain = (np.abs(filled - X[700:])[:, 0].mean() for filled in fills)
    assert corrected < 0.85 * plain


def test_the_papers_fit_uses_complete_rows_only():
    complete = TRAIN[~np.isnan(TRAIN[:, :EMPTY]).any(axis=1)]
    paper = GPLVMImputer(dimensions=2, steps=2, complete_rows=True)
    assert fingerprint(paper.fit(TRAIN)) == fingerprint(paper.fit(complete))
    with pytest.raises(LacunaError, match="training rows are complete; set complete_rows"):
        paper.fit(TRAIN[:15])


@pytest.mark.parametrize(
    "X",
    [
        [[1, np.nan], [1, np.nan]],
        [[1, np.nan], [2, np.nan], [np.nan, np.nan], [np.nan, 3], [np.nan, 4.5]],
        [[n, 2 * n, n, np.nan if n % 5 else 1e-9 * n] for n in range(30)],
        [[1e12 + n, n == 3] for n in range(30)] + [[np.nan, np.nan]],
    ],
)
def test_awkward_tables_get_finite_answers(X):
    posterior = GPLVMImputer(steps=5).fit(X).posterior(X)
    found = [posterior.estimate, posterior.variance, *posterior.interval(), *posterior.sample(2)]
    assert np.isfinite(found).all()


@pytest.mark.exhaustive
def test_intervals_hold_in_a_wide_table_of_few_rows_that_is_filled_itself():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 2)) @ rng.normal(size=(2, 80)) + rng.normal(0, 0.5, (100, 80))
    gappy = np.where(rng.random(X.shape) < 0.2, np.nan, X)
    low, high = GPLVMImputer().fit(gappy).posterior(gappy).interval()
    assert 0.92 < ((low <= X) & (high >= X))[np.isnan(gappy)].mean() < 0.97


def test_a_few_wild_values_reach_no_estimate():
    rng = np.random.default_rng(0)
    X = 1 + 0.2 * (rng.normal(size=(400, 1)) + rng.normal(0, 0.5, (400, 4)))
    X[:2, 0], X[2, 0], X[300:, 0] = 9999, -999, np.nan
    posterior = GPLVMImputer(**SMALL).fit(X).posterior(X[300:])
    found = np.array([posterior.mean, *posterior.interval(), *posterior.sample(20)])
    assert 0 < found.min() < found.max() < 2
    with pytest.raises(LacunaError, match="between 0 and 1"):
        posterior.interval(95)


def test_too_many_columns_are_refused():
    with pytest.raises(LacunaError, match="401 columns that vary are over the limit of 400"):
        GPLVMImputer().fit(np.eye(401))


@pytest.mark.exhaustive
def test_a_stored_imputer_needs_no_torch(fitted, posterior):
    with open("imputer.npz", "wb") as file:
        write_state([fitted, NEW[:20]], file)
    script = """
import pathlib, sys
from lacuna.pipeline.state import read_state
imputer, rows = read_state(pathlib.Path("imputer.npz"))
print(imputer.transform(rows).sum(), "torch" in sys.modules)"""
    total, has_torch = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert (float(total), has_torch) == (pytest.approx(posterior.estimate[:20].sum()), "False")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("kind", "regression"),
    [(Line, BayesianRidge()), (Forest, ExtraTreesRegressor(5, random_state=0))],
)
def test_a_chain_of_arrays_fills_as_scikit_learn_does(kind, regression):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2)) @ rng.normal(size=(2, 4)) + rng.normal(size=(200, 4))
    X[rng.random(X.shape) < 0.3] = np.nan
    fitted = IterativeImputer(regression, max_iter=2).fit(X[:100])
    found = Chain.of(fitted, kind).transform(X[100:])
    np.testing.assert_allclose(found, fitted.transform(X[100:]), atol=1e-6)

"""Riley's minimum sample size."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.metrics import roc_auc_score

from lacuna.evaluation.sample_size import cox_snell_r_squared, riley_criteria, sample_size
from lacuna.report.publishing import terminal_lines
from tests.helpers import evaluate, predictions

QUICK = ["model=logistic", "features.use=[descriptors]", "model.folds=2"]


def test_the_criteria_give_the_published_example():
    assert list(riley_criteria(24, 0.174, 0.288).values()) == [221, 623, 662]


@pytest.mark.parametrize(("prevalence", "distance"), [(0.1, 1.2), (0.7, 0.6)])
def test_r_squared_from_the_auroc_is_that_of_a_fitted_regression(prevalence, distance):
    rng = np.random.default_rng(0)
    y = rng.random(50_000) < prevalence
    x = rng.normal(distance * y)
    fit = sm.Logit(y, sm.add_constant(x)).fit(disp=False)
    found = cox_snell_r_squared(roc_auc_score(y, x), y.mean())
    assert found == pytest.approx(1 - np.exp(-fit.llr / len(y)), abs=0.002)


def test_patients_are_counted_once_and_a_model_without_skill_gets_a_finite_minimum():
    found = sample_size(np.array([1, 1, 0, 0, 0, 1]), np.array([1, 1, 2, 2, 3, 4]), 5, 0.4)
    assert [found[name] for name in ("actual", "events", "auroc")] == [4, 2, 0.55]
    assert 1000 < found["minimum"] < 10_000


def test_the_minimum_rests_on_no_held_out_label(cohort):
    pipeline, result = evaluate(cohort, *QUICK)
    died = cohort.outcomes["died_in_hospital"].copy()
    held_out = predictions(result).index
    died.loc[held_out] = died.loc[held_out].to_numpy()[::-1]
    changed = replace(cohort, outcomes=cohort.outcomes.assign(died_in_hospital=died))
    assert evaluate(changed, *QUICK)[1].sample_size == result.sample_size
    assert result.sample_size["parameters"] == pipeline.model_.coef_.size
    assert f"Riley's minimum of {result.sample_size['minimum']:,}" in next(terminal_lines(result))


@pytest.mark.exhaustive
def test_only_a_yes_or_no_outcome_has_a_minimum(cohort):
    assert evaluate(cohort, *QUICK, "task=discharge")[1].sample_size == {}

"""Odds ratios from their own fit, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit

import lacuna
from lacuna import api
from lacuna.core.progress import Stopwatch
from lacuna.imputers.multiple import draw_tables
from lacuna.pipeline.cache import Cache
from tests.awkward import refused

UNSHRUNK, LIMITS = "odds_ratios.shrunk=false", ["odds_ratio", "low", "high"]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "age": rng.normal(60, 13, 300).round(),
            "lactate": rng.exponential(2, 300).round(1),
            "cancer": (rng.random(300) < 0.2).astype(int),
            "ward": rng.choice(["a", "b"], 300, p=[0.3, 0.7]),
        }
    )
    risks = expit(table["age"] / 30 - 3.5 + table["lactate"] / 3 + table["cancer"])
    return table.assign(died=(rng.random(300) < risks).astype(int))


def run(table, *overrides, **settings):
    quick = ["model=logistic", "model.folds=2", "protocol.bootstrap_draws=2"]
    experiment = api.configure(["dataset=table", "dataset.path=.", *quick, *overrides])
    cohort = lacuna.Table(table, label="died", **settings).load()
    return experiment.protocol.run(
        experiment.pipeline, cohort, Cache(), Stopwatch(), odds_ratios=experiment.odds_ratios
    )


def reference(table, **options):
    X = table[["age", "lactate", "cancer"]].assign(**{"ward=a": table["ward"] == "a"})
    return sm.Logit(table["died"], sm.add_constant(X.astype(float))).fit(disp=False, **options)


def logs_per_unit(result):
    ratios = result.odds_ratios.set_index("term")
    return np.log(ratios[LIMITS]).div(ratios["per"].fillna(1), axis="index")


def test_unshrunk_ratios_are_those_of_statsmodels_on_all_rows_and_change_no_prediction(table):
    plain, result, fit = run(table), run(table, UNSHRUNK), reference(table)
    expected = np.column_stack([fit.params, fit.conf_int()])[1:]
    np.testing.assert_allclose(logs_per_unit(result), expected, atol=1e-6)
    assert result.odds_ratios["per"].tolist()[:3] == [10, 2, 1]
    assert result.predictions.equals(plain.predictions)
    assert result.equation.equals(plain.equation)
    assert "all 300 rows; unshrunk" in result.odds_ratios["fit"][0]
    assert "shrunk towards 1" in plain.odds_ratios["fit"][0]
    assert 1 < plain.odds_ratios["odds_ratio"][2] < result.odds_ratios["odds_ratio"][2]


@pytest.mark.exhaustive
def test_a_patients_several_rows_get_the_clustered_errors_of_statsmodels(table):
    groups = np.arange(300) // 2
    result = run(table.assign(who=groups), UNSHRUNK, patient="who")
    fit = reference(table, cov_type="cluster", cov_kwds={"groups": groups, "use_correction": False})
    np.testing.assert_allclose(logs_per_unit(result)[LIMITS[1:]], fit.conf_int()[1:], atol=1e-6)


def test_pooled_ratios_are_rubins_rules_on_the_fits_of_statsmodels(table):
    table.loc[:60, "lactate"], table.loc[50:80, ["cancer", "ward"]] = np.nan, np.nan
    result = run(table, UNSHRUNK, "odds_ratios.imputations=3")
    draws = draw_tables(table.drop(columns="died"), table["died"].astype("str"), 3, seed=0)
    fits = [reference(drawn.assign(died=table["died"])) for drawn in draws]
    estimates = pd.DataFrame(fit.params for fit in fits)
    within, between = pd.DataFrame(fit.bse**2 for fit in fits).mean(), estimates.var() * 4 / 3
    half = stats.t.ppf(0.975, 2 * (1 + within / between) ** 2) * np.sqrt(within + between)
    expected = np.column_stack([estimates.mean() + side * half for side in (0, -1, 1)])[1:]
    np.testing.assert_allclose(logs_per_unit(result), expected, atol=1e-6)
    assert "3 imputations by Rubin's rules" in result.odds_ratios["fit"][0]


@pytest.mark.exhaustive
def test_a_term_that_separates_is_named_and_the_others_are_kept(table):
    flagged = table.index.isin(table.index[table["died"] == 0][:15])
    result = run(table.assign(elective=flagged.astype(int)), UNSHRUNK)
    assert "separate the outcomes or repeat other terms: elective." in result.notices[-1]
    found = logs_per_unit(result)
    assert found.loc["elective"].isna().all()
    expected = reference(table[~flagged]).conf_int()[1:]
    np.testing.assert_allclose(found.drop("elective")[LIMITS[1:]], expected, atol=1e-4)


@pytest.mark.exhaustive
def test_too_few_events_leave_the_run_without_unshrunk_ratios(table):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(60, 30))).add_prefix("x")
    result = run(table[:60].join(noise.round(2)), UNSHRUNK)
    assert result.odds_ratios is None
    assert "too few for 34 unshrunk terms" in result.notices[-1]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["model=logistic", "odds_ratios.imputations=1"], "imputations must be a whole number"),
        (["model=logistic", "imputer=mean", "protocol=imputation", UNSHRUNK], "has no effect"),
    ],
)
def test_settings_that_cannot_be_followed_are_refused(overrides, message):
    with refused(message):
        api.configure(overrides)


@pytest.mark.exhaustive
def test_a_categorys_gap_is_set_against_its_reference_level(table):
    table.loc[:60, "ward"] = np.nan
    gap = run(table, UNSHRUNK).odds_ratios.set_index("term").loc["ward missing"]
    levels = {"a": table["ward"] == "a", "gap": table["ward"].isna()}
    X = sm.add_constant(table[["age", "lactate", "cancer"]].assign(**levels).astype(float))
    against_b = np.exp(sm.Logit(table["died"], X).fit(disp=False).params["gap"])
    assert (gap["versus"], gap["odds_ratio"]) == ("ward=b", pytest.approx(against_b))

"""Odds ratios, and the source's own severity scores."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import lacuna
from lacuna.models.logistic import Logistic
from lacuna.sources.physionet2012 import PhysioNet2012
from tests.helpers import evaluate, predictions
from tests.sources import test_physionet2012


@pytest.mark.usefixtures("quick_store")
def test_odds_ratios_are_those_of_the_textbook_model():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "age": rng.normal(60, 15, 900).round(),
            "lactate": np.where(rng.random(900) < 0.3, np.nan, rng.exponential(2, 900).round(1)),
            "cancer": (rng.random(900) < 0.06).astype(int),
            "ward": rng.choice(["a", "b", "c", None], 900, p=[0.2, 0.5, 0.2, 0.1]),
        }
    )
    y = rng.random(900) < expit(table["age"] / 30 - 3 + table["lactate"].fillna(0) / 3)
    table.assign(died=y.astype(int), months=table["age"] * 12).to_csv("t.csv", index=False)
    settings = {"model.prior_sd": 1e4, "report": False}
    source = lacuna.Table(path="t.csv", label="died")
    lacuna.run_experiment(source, model="logistic", protocol="cv", settings=settings, folder="out")
    found = pd.read_csv("out/odds_ratios.csv", index_col="term")

    X = table[["age", "cancer"]].assign(
        lactate=table["lactate"].fillna(table["lactate"].mean()),
        **{f"ward={level}": table["ward"] == level for level in "ac"},
        **{f"{name} missing": table[name].isna() for name in ("lactate", "ward")},
    )
    design, slopes = X.assign(one=1).to_numpy(float), np.zeros(X.shape[1] + 1)
    for _ in range(20):  # Newton's method
        chances = expit(design @ slopes)
        covariance = np.linalg.inv(design.T * (chances * (1 - chances)) @ design)
        slopes += covariance @ design.T @ (y - chances)
    errors = np.sqrt(np.diag(covariance))
    expected = np.column_stack([slopes, slopes - 1.959964 * errors, slopes + 1.959964 * errors])
    assert sorted(found.index) == sorted(X)
    references = dict.fromkeys(["ward=a", "ward=c", "ward missing"], "ward=b")
    assert found["versus"].dropna().to_dict() == references
    found = found.loc[X.columns]
    logs = np.log(found[["odds_ratio", "low", "high"]]).div(found["per"].fillna(1), axis="index")
    np.testing.assert_allclose(logs, expected[:-1], atol=1e-4)
    assert found["per"][:2].tolist() == [20, 1]


def test_copies_of_a_patients_episode_do_not_narrow_the_odds_ratios_limits():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    y, copies = rng.random(1000) < expit(X[:, 0]), np.arange(1000).repeat(4)
    once, copied = Logistic().fit(X, y), Logistic().fit(X[copies], y[copies], copies)
    np.testing.assert_allclose(copied.errors_, once.errors_, rtol=0.08)


@pytest.mark.exhaustive
def test_several_classes_each_have_their_ratios(cohort):
    _, result = evaluate(cohort, "model=logistic", "task=discharge")
    assert sorted(result.odds_ratios["class"].unique()) == list(result.target.classes)
    assert result.metrics["mc_auroc"] > 0.55


def test_physionet_gives_its_scores_beside_the_outcomes(tmp_path):
    test_physionet2012.write(tmp_path)
    cohort = PhysioNet2012(path=".").load()
    assert cohort.outcomes.loc[7, ["score:SAPS-I", "score:SOFA"]].tolist() == [20, 9]


def test_a_score_is_compared_where_it_is_known_and_never_used(cohort):
    died = cohort.outcomes["died_in_hospital"].astype(float)
    score = (died + np.random.default_rng(0).normal(size=len(died))).mask(died.index % 4 == 0)
    scored = replace(cohort, outcomes=cohort.outcomes.assign(**{"score:SOFA": score}))
    plain, result = (evaluate(each, "model=logistic")[1] for each in (cohort, scored))
    pd.testing.assert_series_equal(predictions(plain), predictions(result))
    ids = predictions(result).index.intersection(score.dropna().index)
    theirs, ours = (roc_auc_score(died[ids], own[ids]) for own in (score, predictions(result)))
    found = result.comparators["SOFA"]
    assert [found["n"], found["auroc"][0], found["gain"][0]] == pytest.approx(
        [len(ids), theirs, ours - theirs]
    )
    assert found["gain"][1] < ours - theirs < found["gain"][2]

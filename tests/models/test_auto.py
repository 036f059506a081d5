"""`model=auto` and its parts."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import lacuna
from lacuna.core.blocks import Block, Blocks
from lacuna.core.cohort import Cohort
from lacuna.features.featuriser import Featuriser
from lacuna.features.severity import Severity
from lacuna.imputers.donors import ByVariable
from lacuna.imputers.gplvm import GPLVMImputer
from lacuna.models.auto import Auto
from lacuna.models.linear import Linear
from tests.awkward import exhaustive
from tests.helpers import SMALL_AUTO, SMALL_GPLVM, trained


def test_statistics_over_time():
    events = pd.DataFrame(
        [
            (1, 20, "lactate", 4), (1, 2, "lactate", 1), (1, 20, "lactate", 6),
            (1, 8, "lactate", 3), (1, 30, "ventilated", 1), (1, 26, "ventilated", 1),
            (2, 3, "ph", 7.1), (2, 12, "ph", 7.2),
        ],
        columns=["episode_id", "hour", "variable", "value"],
    )  # fmt: skip
    episodes = pd.DataFrame({"patient_id": [1, 2]}, [1, 2])
    statistics = ["count", "sum", "first", "last", "recent", "trend", "since_last"]
    cohort = Cohort(episodes, episodes[[]], episodes[[]], events)
    blocks = Featuriser(["all"], statistics).fit_transform(cohort).by_name
    hours, values = np.array([2, 8, 20, 20]), np.array([1, 3, 4, 6])
    squares = 4 * hours.var()
    trend = np.polyfit(hours, values, 1)[0] * squares / (squares + 49)
    recent = np.average(values, weights=np.exp(hours / 6))
    expected = [[4, 14, 1, 5, recent, trend, 10], [0, *[np.nan] * 6]]
    np.testing.assert_allclose(blocks["lactate"].values, expected, rtol=1e-6)
    np.testing.assert_array_equal(blocks["ventilated"].values, [[2, 0], [0, 9]])


def test_severity_adds_points_on_the_bad_side_under_any_known_name():
    rng = np.random.default_rng(0)
    age, gcs, sodium, other = rng.normal(size=(4, 50))
    gcs[:5] = np.nan
    table = pd.DataFrame({"shoe size": other, "AGE": age, "G.C.S.": gcs, "Na": sodium})
    blocks = Blocks(table.index, {"numbers": Block.numeric(table)})
    bad = np.array([age, -np.nan_to_num(gcs), np.abs(sodium) - np.sqrt(2 / np.pi)]).T * [18, 26, 5]
    expected = np.column_stack([bad.clip(0).sum(axis=1)] * 2 + [bad.sum(axis=1)])
    expected = (expected - expected.mean(axis=0)) / expected.std(axis=0)
    for rows in (blocks, blocks.unit_length()):
        scale = np.sqrt(0.5 * np.nan_to_num(rows.matrix()).var(axis=0).sum())
        found = Severity.fit(rows).scores(rows.matrix())
        np.testing.assert_allclose(found, scale * expected, atol=1e-5)
    assert Severity.fit(Blocks(table.index, {"numbers": Block.numeric(table[["AGE"]])})) is None


def test_a_draw_is_a_real_variable_that_fits_the_others():
    rng = np.random.default_rng(0)
    level = rng.normal(size=(600, 1))
    X = np.hstack([level + rng.normal(0, 0.2, (600, 6)), np.ones((600, 1))]).astype(np.float32)
    X[:100, 6] = np.nan
    inner = GPLVMImputer(dimensions=2, inducing=10, steps=10)
    imputer = ByVariable(inner).fit(X[100:], column_groups=[0, 0, 0, 1, 1, 1, -1])
    new = np.where([1, 1, 1, 0, 0, 0, 1], X[:100], np.nan).astype(np.float32)
    draws = imputer.posterior(new).sample(199)
    assert {*map(tuple, draws[:, 0, 3:6])} <= {*map(tuple, X[100:, 3:6])}
    np.testing.assert_array_equal(draws[7][:, [0, 1, 2, 6]], new[:, [0, 1, 2, 6]])
    low, high = np.quantile(draws[:, :, 4], [0.05, 0.95], axis=0)
    assert 0.8 < ((low < X[:100, 4]) & (X[:100, 4] < high)).mean() < 0.98
    assert np.median(high - low) < 1.2
    assert np.abs(imputer.transform(new) - X[:100])[:, 3:6].mean() < 0.25


def test_past_the_limit_a_gappy_variable_comes_first_and_the_rest_take_any_donor(monkeypatch):
    monkeypatch.setattr("lacuna.imputers.donors.MAX_KEYS", 2)
    X = np.random.default_rng(0).normal(size=(200, 4)).astype(np.float32)
    X[:, 1:3] = X[:, :1]
    X[:20, 2], X[:30, 3] = np.nan, np.nan
    imputer = ByVariable(GPLVMImputer(dimensions=1, inducing=8, steps=10)).fit(X)
    assert imputer.posterior(X[:2]).sample(500)[:, 0, 3].std() == pytest.approx(1, abs=0.15)
    assert np.abs(imputer.transform(X[:20])[:, 2] - X[:20, 0]).mean() < 0.2


def outcome(X, rng, interacting):
    odds = 2 * np.sign(X[:, 0] * X[:, 1]) if interacting else X @ np.full(X.shape[1], 0.5)
    return rng.random(len(X)) < expit(odds), odds


@pytest.mark.parametrize(("interacting", "leader"), [(False, "linear"), exhaustive(True, "trees")])
def test_the_member_that_suits_the_data_leads_and_the_blend_is_calibrated(interacting, leader):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 8))
    y, odds = outcome(X, rng, interacting)
    model = Auto().fit(X[:2000], y[:2000])
    found = logit(model.predict_proba(X[2000:])[:, 1])
    assert model.chosen_[f"{leader}/weight"] > 0.6
    assert roc_auc_score(y[2000:], found) > roc_auc_score(y[2000:], odds[2000:]) - 0.015
    slope = LogisticRegression(C=np.inf).fit(found[:, None], y[2000:]).coef_[0, 0]
    assert slope == pytest.approx(1, abs=0.15)


@pytest.mark.exhaustive
def test_the_prior_steadies_the_penalty_with_few_labels_and_yields_to_many():
    def chosen(rows, prior, seed):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(rows, 8))
        return np.log2(Linear(prior=prior).fit(X, outcome(X / 2, rng, False)[0]).chosen_["C"])

    spreads = [np.std([chosen(60, prior, seed) for seed in range(12)]) for prior in (False, True)]
    assert spreads[1] < spreads[0] / 2
    X = np.random.default_rng(0).normal(size=(2000, 8))
    assert Linear(prior=True).fit(X, X[:, 0] > 0).chosen_["C"] > 4  # against 0.25


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("mortality", ["features.use=[series]", "+model.head.folds=2"]),
        *(exhaustive(task, []) for task in ("mortality", "length_of_stay", "discharge")),
    ],
)
def test_it_serves_every_kind_of_outcome_and_explains_by_variable(task, settings):
    result = trained(lacuna.Simulated(episodes=400), *SMALL_AUTO, f"task={task}", *settings)
    labels, found = result.arrays()
    if task == "length_of_stay":
        assert np.corrcoef(np.log(labels), found)[0, 1] > 0.1
        assert np.median(found) == pytest.approx(np.median(labels), rel=0.2)
    else:
        assert result.metrics[result.main_metric] > 0.55
    scores = result.model.score(lacuna.Simulated(5, seed=1), explain=True)
    assert (scores.table["low"] < scores.table["high"]).all()
    assert "heart_rate" in scores.effects
    assert not scores.effects.columns.str.contains("severity").any()


@pytest.mark.parametrize(
    "model", [exhaustive(SMALL_AUTO), ["model=naive_bayes", *SMALL_GPLVM, "features=trends"]]
)
def test_a_filled_gap_still_tells_that_the_test_was_not_done(model):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 6))).add_prefix("lab")
    ordered = rng.random(400) < 0.4
    table.assign(lab3=table["lab3"].where(ordered), died=ordered * 1).to_csv("t.csv", index=False)
    result = trained(lacuna.Table(path="t.csv", label="died"), *model)
    assert result.metrics["auroc"] > 0.99
    assert max(result.contributions, key=lambda n: result.contributions[n]["observed"]) == "lab3"

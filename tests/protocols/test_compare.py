"""Paired comparisons, the papers' studies and the figures behind the report."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import (
    brier_score_loss,
)

from lacuna import api
from lacuna.cli.compare import compare as compare_command
from lacuna.cli.experiment import run_experiments as lacuna
from lacuna.core.errors import LacunaError
from lacuna.protocols.claims import Claim
from lacuna.protocols.comparison import compare
from lacuna.report import tables
from lacuna.targets import TwoClasses
from tests.helpers import evaluate, stored_runs, write_table
from tests.references import auroc_within_folds

CURVE = [
    "protocol=learning_curve",
    "protocol.sizes=[40,80]",
    "protocol.repeats=4",
    "features=summary",
    "model.folds=3",
]


@pytest.fixture(scope="module")
def runs(cohort):
    models = {
        "all": [],
        "few": ["features.statistics=[skew]", "features.use=[series]"],
        "fixed": ["model.C=1"],
    }
    return {name: evaluate(cohort, *CURVE, "model=linear", *own)[1] for name, own in models.items()}


def test_the_tests_over_draws_are_scipys_and_the_correction_covers_them_all(runs):
    tests = compare(runs).tests
    assert list(tests["labels"]) == ["all", "40", "80", "all sizes"] * 3
    first, second = (
        [each["metrics"]["auroc"] for each in runs[n].subsamples] for n in ("all", "few")
    )
    for row, draws in [(1, slice(4)), (3, slice(8))]:
        expected = stats.ttest_rel(first[draws], second[draws])
        found = tests.loc[row, ["low", "high", "p"]]
        assert list(found) == pytest.approx([*expected.confidence_interval(), expected.pvalue])
    assert tests.loc[0, "difference"] == pytest.approx(
        runs["all"].metrics["auroc"] - runs["few"].metrics["auroc"]
    )
    ranked = tests.sort_values("p", ascending=False)
    stepped = (ranked["p"] * 12 / np.arange(12, 0, -1)).cummin()
    np.testing.assert_allclose(ranked["adjusted_p"], stepped)
    assert tests.loc[3, "better"] == "all"


def test_a_lower_error_is_the_better_one(cohort):
    _, good = evaluate(cohort, "model=linear", "task=length_of_stay", "features=summary")
    bad = replace(good, predictions=good.predictions.assign(prediction=50.0))
    for pair in ({"good": good, "bad": bad}, {"bad": bad, "good": good}):
        assert list(compare(pair).tests["better"]) == ["good"]


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ({"job": "all", "beats": ["few"], "labels": "all sizes"}, "held"),
        ({"job": "few", "beats": ["all"], "labels": "all sizes"}, "did not hold"),
        ({"job": "few", "matches": ["all"], "labels": "all sizes"}, "did not hold"),
        ({"job": "all", "matches": ["few"], "labels": "fewest"}, "held"),
        ({"job": "all", "beats": ["absent"]}, "not tested"),
        ({"job": "all", "metric": "auroc", "within": [0.99, 1]}, "did not hold"),
    ],
)
def test_a_claim_is_judged_by_the_paired_tests(runs, claim, verdict):
    metrics = {name: run.metrics for name, run in runs.items()}
    assert Claim("", **claim).judge(compare(runs), metrics).verdict == verdict


@pytest.mark.usefixtures("quick_store")
@pytest.mark.exhaustive
def test_the_command_compares_the_last_sweep_and_refuses_other_data_or_splits(capsys):
    table = [*write_table(), "model=linear", "protocol.bootstrap_draws=20"]
    with pytest.raises(LacunaError, match="no sweep has run"):
        compare_command([])
    lacuna(["-m", *table, "model.C=0.01,10"])
    shutil.rmtree(next(Path("multirun").glob("2*")))  # the store has all that is needed
    compare_command(["out=my pages/both.html"])
    assert re.search(r"C=\S+'s AUROC is \S+ higher than C=\S+'s", capsys.readouterr().out)
    [test] = json.loads(Path("my pages/both_figures/tests.json").read_text())
    first, second = stored_runs("run")
    assert test["difference"] == pytest.approx(
        first.data.metrics["test_auroc"] - second.data.metrics["test_auroc"]
    )
    for override, message in [
        ("protocol.seed=1", "splits"),
        ("dataset.drop=[age]", "different data"),
    ]:
        other = api.run(api.configure([*table, override]), "other")
        with pytest.raises(LacunaError, match=message):
            compare_command([f"runs=[{first.info.run_id},{other.run_id}]"])
    for arguments, message in [
        ("runs=[12e34]", "no run '12e34'"),
        ("out=table.csv", ".html"),
        ("runs=[]", "not 0"),
    ]:
        with pytest.raises(LacunaError, match=message):
            compare_command([arguments])


def test_copies_of_a_patients_episode_do_not_narrow_the_figures_limits(runs):
    labels, copies = (np.arange(30) < 9) * 1.0, np.arange(30).repeat(4)
    wilson = stats.binomtest(9, 30).proportion_ci(method="wilson")
    for rows in (np.arange(30), copies):
        [found] = TwoClasses().calibration(labels[rows], np.zeros(len(rows)), rows).itertuples()
        assert (found.low, found.high) == pytest.approx(wilson, abs=0.003)
    run = runs["all"]
    episodes = pd.DataFrame({"patient_id": copies, "gap:age": False})
    copied = replace(run, predictions=run.predictions.iloc[copies], episodes=episodes)
    [error] = tables.by_number_of_gaps({"": copied})[""]["sem"]
    assert error == pytest.approx(stats.sem(tables.errors(run)[:30]))


@pytest.mark.exhaustive
def test_breakdowns_are_the_metrics_of_their_own_episodes(cohort):
    _, run = evaluate(cohort, "model=linear", "features=summary", "protocol=cv")
    scored = run.predictions.set_index("episode_id")
    row = tables.by_subgroup({"": run})[2]  # the oldest third, which has enough events for a score
    assert row["name"] == "age"
    own = scored[cohort.descriptors.loc[scored.index, "age"] >= float(row["level"].split()[0])]
    assert (row["n"], row["runs"][0]["value"]) == (
        len(own),
        pytest.approx(auroc_within_folds(own)),
    )
    errors = tables.by_missing_variable({"": run})[""].loc["ph"]
    measured = scored.index.isin(
        cohort.events.query("variable == 'ph' and 0 <= hour <= 48")["episode_id"]
    )
    assert list(errors) == pytest.approx(
        [
            brier_score_loss(scored["label"][m], scored["prediction"][m])
            for m in (measured, ~measured)
        ]
    )

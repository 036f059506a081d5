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
from sklearn.calibration import calibration_curve
from sklearn.metrics import (
    brier_score_loss,
    confusion_matrix,
    precision_recall_curve,
)

from lacuna import api
from lacuna.cli.compare import compare as compare_command
from lacuna.cli.experiment import run_experiments as lacuna
from lacuna.config.study import Plan
from lacuna.core.errors import LacunaError
from lacuna.core.progress import Stopwatch
from lacuna.evaluation import curves
from lacuna.evaluation.breakdown import subgroups
from lacuna.pipeline.cache import Cache
from lacuna.pipeline.contributions import contributions
from lacuna.pipeline.steps import Encoding
from lacuna.protocols.claims import Claim
from lacuna.protocols.comparison import compare
from lacuna.report import tables
from lacuna.targets import Number, TwoClasses
from lacuna.tasks.label import Label
from tests.helpers import QUICK, evaluate, stored_runs, write_table
from tests.references import auroc_within_folds

CURVE = [
    "protocol=learning_curve",
    "protocol.sizes=[40,80]",
    "protocol.repeats=4",
    "features=summary",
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


@pytest.mark.usefixtures("quick_store")
def test_a_study_runs_what_a_table_supports_and_says_what_it_left_out():
    small = ["model.steps=2", "model.dim=4", "protocol.repeats=2", "protocol.bootstrap_draws=20"]
    lacuna(["experiment=malone2018", *write_table(), *small])
    [file] = Path("multirun").rglob("study.json")
    study = json.loads(file.read_text())
    assert list(study["metrics"]["label, all modalities"]) == ["raw", "embedded", "combined"]
    for text in ("task=mortality is left out", "'series only' is left out", "no admission text"):
        assert any(text in line for line in study["left_out"])
    assert {claim["verdict"] for claim in study["claims"]} == {"not tested"}
    assert any("Transductive" in caution for caution in study["cautions"])
    [link] = re.findall('href="(.*?)"', file.with_name("report.html").read_text())
    assert "Which model is better" in (file.parent / link).read_text()
    params = stored_runs("run")[-1].data.params
    assert (params["model.steps"], params["model.batch_size"]) == ("2", "256")


def test_each_claim_names_jobs_that_a_full_source_runs(cohort):
    for name, count in [("malone2018", 18), ("hu2020", 18)]:
        plan = Plan([f"experiment={name}", "model.folds=3"], lambda _: cohort)
        assert sum(map(len, plan.parts.values())) == count
        for claim in (claim for claim in plan.claims if not claim.untestable):
            jobs = plan.parts[claim.task or "readmission", claim.part]
            assert {claim.job, *(claim.beats or []), *(claim.matches or [])} <= jobs.keys()


def test_the_curves_equal_scikit_learns():
    rng = np.random.default_rng(0)
    risks = rng.random(400)
    labels = (rng.random(400) < risks).astype(float)
    precision, recall, _ = precision_recall_curve(labels, risks)
    found = curves.precision_recall(labels, risks)
    np.testing.assert_allclose([found, found.index], [precision[-2::-1], recall[-2::-1]])
    bins = TwoClasses().calibration(labels, risks, np.arange(400))
    expected = calibration_curve(labels, risks, n_bins=10, strategy="quantile")
    np.testing.assert_allclose([bins["observed"], bins["predicted"]], expected)
    (_, alarms), (_, hits) = confusion_matrix(labels, risks >= 0.2)
    assert curves.net_benefit(labels, risks, np.array([0.2])) == pytest.approx(
        (hits - alarms / 4) / 400
    )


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


def test_breakdowns_are_the_metrics_of_their_own_episodes(cohort):
    _, run = evaluate(cohort, "model=linear", "features=summary", "protocol=cv")
    scored = run.predictions.set_index("episode_id")
    row = tables.by_subgroup({"": run})[0]
    assert row["name"] == "age"
    own = scored[cohort.descriptors.loc[scored.index, "age"] < float(row["level"].split()[1])]
    assert (row["n"], row["runs"][0]["value"]) == (
        len(own),
        pytest.approx(auroc_within_folds(own)),
    )
    _name, errors = next(tables.by_missing_variable({"": run})[""].iterrows())
    measured = scored.index.isin(
        cohort.events.query("variable == @_name and 0 <= hour <= 48")["episode_id"]
    )
    assert list(errors) == pytest.approx(
        [
            brier_score_loss(scored["label"][m], scored["prediction"][m])
            for m in (measured, ~measured)
        ]
    )


def test_a_linear_models_contributions_are_its_terms(cohort):
    pipeline = api.configure([*QUICK["epmd"], "features=summary"]).pipeline
    pipeline.task = Label(kind="number")
    sides = map(pipeline.task.observed(cohort).take, (cohort.ids[:250], cohort.ids[250:]))
    blocks = pipeline.preprocessing.fit_transform(*sides, Cache(), Stopwatch())
    pipeline.fit_model(blocks, cohort.outcomes["days_to_discharge"].dropna(), cohort.patients)
    X = blocks.matrix(dense=True)
    terms = pd.DataFrame((X - X.mean(axis=0)) * pipeline.model_.coef_).T
    columns = np.array([name for name, own in blocks.layout.items() for _ in own])
    place = list(pipeline.preprocessing.step(Encoding).encoder_.layout_).index("heart_rate")
    columns[8 * place : 8 * place + 8] = "heart_rate"
    expected = terms[columns == "heart_rate"].sum().abs()
    np.testing.assert_allclose(
        contributions(pipeline, blocks, blocks)["heart_rate"], expected, atol=1e-4
    )


def test_nothing_that_may_leave_the_machine_points_to_one_patient(cohort):
    secret = pd.DataFrame(
        {"episode_id": cohort.ids[:12], "hour": 1, "variable": "dx=secret", "value": 1}
    )
    one = cohort.ids.isin(secret["episode_id"])
    cohort = replace(
        cohort,
        events=pd.concat([cohort.events, secret]),
        episodes=cohort.episodes.assign(
            patient_id=cohort.patients.mask(one, -1), observed_hours=99
        ),
        descriptors=cohort.descriptors.assign(sex=np.where(one, "secret", "usual")),
    )
    _, result = evaluate(
        cohort,
        "model=naive_bayes",
        "model.lasso=true",
        "imputer=mean",
        "features=summary",
        "protocol=cv",
    )
    result.write(Path())
    assert "rare variables" in result.contributions
    assert "secret" not in Path("result.json").read_text() + str(tables.by_subgroup({"": result}))
    labels = np.arange(200.0)
    assert len(Number().calibration(labels, 1.0 * (labels > 197), labels)) == 1


def test_numbers_far_from_zero_keep_their_tertiles_and_codes():
    table = pd.DataFrame(
        {"year": np.resize(range(2008, 2020), 120), "code": np.resize([1000001, 1000002], 120)}
    )
    levels = subgroups(table, ["year", "code"])
    assert levels["year"].value_counts().tolist()[:3] == [40, 40, 40]
    assert set(levels["code"]) == {"1000001", "1000002"}

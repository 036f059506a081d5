"""Cross-validated figures rank only the predictions of one fitted model against each other."""

import json
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score, roc_auc_score

from lacuna import api
from lacuna.cli.terminal import print_comparison, print_result
from lacuna.core.errors import LacunaError
from lacuna.evaluation.comparators import beside_scores
from lacuna.evaluation.intervals import Bootstrap
from lacuna.evaluation.roc import RATES, sensitivities
from lacuna.protocols.comparison import compare
from lacuna.protocols.result import Result
from lacuna.report import figures, tables
from lacuna.report.page import report_comparison
from lacuna.sources.tables.table import Table
from lacuna.targets import Number, SeveralClasses, TwoClasses
from tests import TESTS
from tests.helpers import evaluate, stored_runs, write_table
from tests.references import auroc_within_folds

# Written by the last release of format 1, and never again: `lacuna protocol=cv` on simulated stays.
OLD_RUN = TESTS / "saved_results" / "format_1"
CV = ["task=label", "model=linear", "protocol=cv"]
PRIOR = ["~model", "+model._target_=sklearn.dummy.DummyClassifier", "tracking.run_name=prior"]


def as_cohort(frame):
    frame.to_csv("t.csv", index=False)
    return Table(path="t.csv", label="y").load()


def scored(rows, folds, effect, seed=0):
    """Labels, a score and each row's fold."""
    rng = np.random.default_rng(seed)
    labels = (rng.random(rows) < 0.2) * 1.0
    return labels, effect * labels + rng.normal(size=rows), rng.integers(folds, size=rows)


@pytest.fixture
def sites():
    """Five sites, from no events to mostly events, where `x` tells a little within each."""
    rng = np.random.default_rng(0)
    site = np.arange(300) % 5
    y = rng.random(300) < site / 5
    noise = rng.normal(size=(2, 300)).round(3)
    return as_cohort(pd.DataFrame({"site": site, "x": y / 2 + noise[0], "z": noise[1], "y": y}))


def test_a_folds_own_level_and_scale_change_no_ranking_metric():
    labels, risks, folds = scored(200, 5, effect=1)
    found = TwoClasses().evaluate(labels, risks * (1 + folds) + 10 * folds, folds)
    table = pd.DataFrame({"label": labels, "prediction": risks, "fold": folds})
    assert found["auroc"] == pytest.approx(auroc_within_folds(table))
    assert found["auprc"] == pytest.approx(TwoClasses().evaluate(labels, risks, folds)["auprc"])


def test_several_classes_are_ranked_within_folds():
    rng = np.random.default_rng(0)
    labels, folds = np.arange(300) % 3, np.arange(300) // 150
    chances = rng.dirichlet([1, 1, 1], 300) * 0.8 + 0.2 * np.eye(3)[labels]
    halves = [
        roc_auc_score(labels[folds == k], chances[folds == k], multi_class="ovo") for k in (0, 1)
    ]
    shifted = chances + np.outer(folds, [5, 0, -5])
    assert SeveralClasses().evaluate(labels, shifted, folds)["mc_auroc"] == pytest.approx(
        np.mean(halves)
    )


def test_the_mean_roc_curve_has_the_headline_as_its_area():
    labels, risks, folds = scored(300, 10, effect=1)
    [curve] = sensitivities(labels, risks - folds, np.ones((1, 300)), folds)
    area = TwoClasses().evaluate(labels, risks, folds)["auroc"]
    assert np.trapezoid(curve, RATES) == pytest.approx(area, abs=0.002)


def test_large_folds_have_the_usual_average_precision():
    labels, risks, folds = scored(20_000, 5, effect=1.5)
    found = TwoClasses().evaluate(labels, risks - folds, folds)["auprc"]
    assert found == pytest.approx(average_precision_score(labels, risks), abs=0.005)


def test_small_folds_neither_flatter_noise_nor_fault_a_perfect_model():
    labels, noise, folds = scored(10_000, 500, effect=0)
    once = np.ones((1, len(labels)))
    assert TwoClasses().evaluate(labels, noise, folds)["auprc"] == pytest.approx(0.2, abs=0.015)
    np.testing.assert_allclose(sensitivities(labels, noise, once, folds)[0], RATES, atol=0.03)
    assert TwoClasses().evaluate(labels, labels, folds) == pytest.approx(
        {"auroc": 1, "auprc": 1, "brier": 0}
    )
    np.testing.assert_allclose(sensitivities(labels, labels, once, folds)[0], 1)


def test_an_interval_over_folds_allows_for_twice_the_variance_but_keeps_its_bounds():
    labels, risks, folds = scored(400, 5, effect=1)
    bootstrap, errors = Bootstrap(np.arange(400), 4000, folds=folds), np.abs(labels - risks)
    expected = stats.norm.interval(0.95, errors.mean(), np.sqrt(2) * stats.sem(errors))
    assert Number().intervals(labels, risks, bootstrap)["mae"] == pytest.approx(expected, abs=0.006)
    low, high = TwoClasses().intervals(labels, risks + 3 * labels, replace(bootstrap, draws=200))[
        "auroc"
    ]
    assert low < high == 1


def test_intervals_hold_chance_for_a_model_fitted_on_noise():
    rng, folds, found = np.random.default_rng(0), np.arange(100) % 5, []
    for _ in range(100):
        X, y = rng.normal(size=(100, 10)), (rng.random(100) < 0.5) * 1.0
        design, risks = np.c_[X / 30, np.ones(100)], np.empty(100)
        for own in (folds == k for k in range(5)):  # ridge regression with a strong penalty
            gram = design[~own].T @ design[~own] + np.eye(11)
            risks[own] = design[own] @ np.linalg.solve(gram, design[~own].T @ y[~own])
        area = TwoClasses().resampled(y, risks, Bootstrap(np.arange(100), 200, folds=folds))
        found.append([area.value, area.limits[0] <= 0.5 <= area.limits[1], roc_auc_score(y, risks)])
    mean, coverage, pooled = np.mean(found, axis=0)
    assert mean == pytest.approx(0.5, abs=0.03)
    assert coverage >= 0.9
    assert pooled < 0.45


def test_a_model_that_knows_only_the_prevalence_scores_chance_everywhere(sites):
    _, result = evaluate(
        sites, "task=label", *PRIOR, "imputer=mean", "protocol=cv", "protocol.by=site"
    )
    assert roc_auc_score(*result.arrays()) < 0.3
    chance = {"auroc": 0.5, "auprc": result.predictions["label"].mean()}
    for found in (result.metrics, result.constant_baseline):
        assert {name: found[name] for name in chance} == pytest.approx(chance)
    assert result.validation["auroc"] == pytest.approx(0.5)
    np.testing.assert_allclose(result.roc["sensitivity"], RATES, atol=1e-6)
    drawn = dict(figures.draw({"prior": result}))
    np.testing.assert_allclose(drawn["roc"].axes[0].lines[0].get_ydata()[1:], RATES, atol=1e-6)
    precision = drawn["precision_recall"].axes[0].lines[0].get_ydata()
    np.testing.assert_allclose(precision, chance["auprc"], atol=1e-6)


def test_the_validation_score_ranks_within_the_models_own_folds(sites):
    pipeline, result = evaluate(sites, "task=label", "model=linear", "model.folds=7")
    labels = pipeline.task.labels(sites).drop(result.predictions["episode_id"])
    table = pd.DataFrame(
        {"label": labels.to_numpy(), "prediction": pipeline.model_.out_of_fold_[:, 1]}
    )
    for number, (_, rows) in enumerate(pipeline.tuning_splits(labels, sites.patients)):
        table.loc[rows, "fold"] = number
    assert table["fold"].nunique() == 7
    assert result.validation["auroc"] == pytest.approx(auroc_within_folds(table))


def test_tuning_folds_of_one_patient_give_no_validation_score(capsys):
    cohort = as_cohort(pd.DataFrame({"x": np.sin(np.arange(20)), "y": np.arange(20) % 2}))
    _, result = evaluate(cohort, "task=label", "model=linear", "model.C=1", "model.folds=16")
    print_result(result, "", Path())
    assert result.validation == {}
    assert "AUROC" in capsys.readouterr().out


@pytest.mark.exhaustive
def test_comparisons_use_the_headline_and_name_folds_with_one_outcome(sites):
    by_site = [*CV, "protocol.by=site"]
    runs = {
        "fit": evaluate(sites, *by_site)[1],
        "flat": evaluate(sites, *by_site, "model.C=1e-4")[1],
    }
    areas = [auroc_within_folds(run.predictions) for run in runs.values()]
    assert [run.metrics["auroc"] for run in runs.values()] == pytest.approx(areas)
    assert compare(runs).tests.loc[0, "difference"] == pytest.approx(areas[0] - areas[1])
    assert (runs["fit"].predictions.groupby("fold")["split_by"].nunique() == 1).all()
    assert any(
        text.startswith("60 of 300 episodes are in folds") for text in runs["fit"].cautions()
    )


def test_a_subgroup_with_one_outcome_in_each_fold_has_no_score(sites):
    _, result = evaluate(sites, *CV)
    apart = (result.predictions["fold"] == 1) == (result.predictions["label"] == 1)
    result.episodes = result.episodes[["patient_id"]].assign(**{"subgroup:apart": apart})
    assert [row["runs"][0]["value"] for row in tables.by_subgroup({"": result})] == [None, None]


def test_a_severity_score_is_ranked_within_the_same_folds():
    labels, saps, folds = scored(300, 5, effect=1)
    bootstrap = Bootstrap(np.arange(300), 50, folds=folds)
    found = beside_scores(pd.DataFrame({"SAPS": saps}), labels, saps + 9 * folds, bootstrap)["SAPS"]
    table = pd.DataFrame({"label": labels, "prediction": saps, "fold": folds})
    assert found["auroc"][0] == pytest.approx(auroc_within_folds(table))
    assert found["gain"] == pytest.approx([0, 0, 0])


@pytest.mark.exhaustive
def test_a_fold_for_each_patient_gives_way_to_folds_that_can_rank():
    frame = pd.DataFrame({"x": np.sin(np.arange(28)), "y": np.arange(28) % 2})
    _, result = evaluate(as_cohort(frame), *CV, "model.C=1", "protocol.folds=28")
    assert result.predictions["fold"].value_counts().tolist() == [4] * 7
    assert "7 folds, not 28" in result.notices[-1]
    numbers = as_cohort(frame[:12].assign(y=np.cos(np.arange(12))))
    _, result = evaluate(numbers, *CV, "model.C=1", "protocol.folds=12")
    assert result.predictions["fold"].nunique() == 12


def test_folds_that_each_hold_one_outcome_are_refused():
    site = np.arange(60) % 4
    cohort = as_cohort(pd.DataFrame({"x": np.sin(np.arange(60)), "site": site, "y": site % 2}))
    with pytest.raises(LacunaError, match=r"no fold holds two outcomes.*another column"):
        evaluate(cohort, *CV, "protocol.by=site")


@pytest.mark.usefixtures("quick_store")
def test_the_files_the_store_and_the_terminal_hold_one_figure(capsys):
    settings = ["model=linear", "protocol=cv", "protocol.bootstrap_draws=20"]
    print_result(api.run(api.configure([*write_table(), *settings]), "out"), "", Path("out"))
    area = auroc_within_folds(pd.read_parquet("out/predictions.parquet"))
    stored, [run] = json.loads(Path("out/result.json").read_text()), stored_runs("run")
    assert [stored["metrics"]["auroc"], run.data.metrics["test_auroc"]] == pytest.approx([area] * 2)
    assert stored["ranking"] == run.data.tags["ranking"] == "within folds"
    printed = capsys.readouterr().out
    assert f"{area:.3f}" in printed
    assert "in folds" not in printed
    assert f"{area:.3f}" in Path("out/report.html").read_text()


def test_a_result_of_format_1_opens_whole_and_says_that_it_is_pooled(capsys):
    old, stored = Result.read(OLD_RUN), json.loads((OLD_RUN / "result.json").read_text())
    assert stored.pop("format_version") == 1
    assert {name: getattr(old, name) for name in stored} == stored
    assert old.ranking == "pooled"
    other = replace(old, predictions=old.predictions.assign(prediction=0.1))
    comparison = compare({"old": old, "other": other})
    assert comparison.tests.loc[0, "difference"] == pytest.approx(old.metrics["auroc"] - 0.5)
    print_comparison(comparison)
    with mock.patch("lacuna.report.figures.draw", return_value=[]):
        report_comparison(comparison, "", Path("page.html"), Path("figures"))
    for text in (capsys.readouterr().out, Path("page.html").read_text()):
        assert "An earlier Lacuna pooled" in text


def test_pooled_and_within_fold_results_are_not_compared():
    old = Result.read(OLD_RUN)
    folds = np.arange(len(old.predictions)) % 5
    new = replace(old, ranking="within folds", predictions=old.predictions.assign(fold=folds))
    for runs in ({"old": old, "new": new}, {"new": new, "old": old}):
        with pytest.raises(LacunaError, match="'old' is from an earlier Lacuna"):
            compare(runs)

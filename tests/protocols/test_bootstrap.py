"""Validation by the bootstrap."""

from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

import lacuna
from lacuna import api
from lacuna.cli.terminal import print_result
from lacuna.models.linear import Linear
from lacuna.report.instability import instability_figure
from lacuna.report.page import report_run
from tests.awkward import exhaustive, refused
from tests.helpers import evaluate, made_small, trained
from tests.test_docs import unexplained

QUICK = ["task=label", "protocol=bootstrap", "protocol.folds=2", "model.folds=2"]


def table(rows=200, effect=1.0, columns=4):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, columns)).round(3)).add_prefix("x")
    return X.assign(y=(rng.random(rows) < expit(effect * X["x0"] - 0.5)).astype(int))


@pytest.fixture(scope="module")
def textbook():
    cohort = lacuna.Table(table(), label="y").load()
    options = ["model=logistic", "model.prior_sd=1e4", "protocol.resamples=5"]
    return evaluate(cohort, *QUICK, *options)[1]


def test_the_figures_are_those_of_a_bootstrap_of_statsmodels_fits(textbook):
    X, y = sm.add_constant(table().drop(columns="y")).to_numpy(), table()["y"].to_numpy()
    whole, risks, areas, slopes = sm.Logit(y, X).fit(disp=False).predict(X), [], [], []
    for number in range(5):
        picks = np.random.default_rng([0, number]).integers(200, size=200)
        odds = X @ sm.Logit(y[picks], X[picks]).fit(disp=False).params
        out = np.setdiff1d(range(200), picks)
        risks.append(expit(odds))
        areas.append(roc_auc_score(y[out], odds[out]))
        odds *= logit(whole).std() / odds.std()
        slopes.append(sm.Logit(y[out], sm.add_constant(odds[out])).fit(disp=False).params[1])
    found = textbook.optimism
    for name, apparent, left_out, no_skill in [
        ("auroc", roc_auc_score(y, whole), np.mean(areas), 0.5),
        ("calibration_slope", 1, np.mean(slopes), 0),
    ]:
        weight = 0.632 / (1 - 0.368 * max(0, (apparent - left_out) / (apparent - no_skill)))
        assert found["apparent"][name] == pytest.approx(apparent, abs=1e-5)
        assert found["out_of_bag"][name] == pytest.approx(left_out, abs=1e-5)
        expected = (1 - weight) * apparent + weight * left_out
        assert found["corrected"][name] == pytest.approx(expected, abs=1e-3)
    limits = textbook.predictions[["resampled_low", "resampled_high"]].T
    np.testing.assert_allclose(limits, np.quantile(risks, [0.025, 0.975], axis=0), atol=1e-5)
    assert textbook.instability["mean_difference"] == pytest.approx(np.abs(risks - whole).mean())


@pytest.mark.exhaustive
def test_observed_over_expected_is_a_ratio_of_the_totals_of_all_resamples(textbook):
    X, y = sm.add_constant(table().drop(columns="y")).to_numpy(), table()["y"].to_numpy()
    observed = expected = 0
    for number in range(5):
        picks = np.random.default_rng([0, number]).integers(200, size=200)
        out = np.setdiff1d(range(200), picks)
        observed += y[out].sum()
        expected += sm.Logit(y[picks], X[picks]).fit(disp=False).predict(X[out]).sum()
    found = textbook.optimism["corrected"]["observed_to_expected"]
    assert found == pytest.approx(observed / expected, abs=1e-5)


@pytest.mark.exhaustive
@pytest.mark.usefixtures("quick_store")
def test_the_terminal_and_the_report_keep_corrected_figures_apart(textbook, capsys):
    textbook.cautions = list
    print_result(textbook, "", Path())
    printed = "".join(capsys.readouterr().out.partition("Bootstrap")[1:])
    assert unexplained(printed.replace("-", ""), "docs/first-run.md") == []
    report_run(textbook, "run", Path())
    corrected = f"{textbook.optimism['corrected']['auroc']:.3f}"
    assert corrected in printed
    assert corrected in Path("report.html").read_text().partition("by the bootstrap")[2]
    [lines] = instability_figure(textbook).axes[0].collections
    assert len(lines.get_segments()) == 10  # of 20 patients each


@pytest.mark.exhaustive
def test_the_held_out_figures_and_the_saved_model_are_those_of_cross_validation():
    table().to_csv("t.csv", index=False)
    source, options = lacuna.Table(path="t.csv", label="y"), ["model=linear", "protocol.folds=2"]
    plain = trained(source, *options, "protocol=cv")
    result = trained(source, *options, "protocol=bootstrap", "protocol.resamples=2")
    assert (result.metrics, result.split_fingerprint) == (plain.metrics, plain.split_fingerprint)
    risks = result.model.predict(table())["prediction"]
    assert risks.equals(plain.model.predict(table())["prediction"])
    np.testing.assert_allclose(result.predictions["apparent"], risks)


def test_all_rows_and_copies_of_a_patient_stay_together():
    rows = table(60).assign(who=np.arange(60) // 2)
    cohort, fits = lacuna.Table(rows, label="y", patient="who").load(), []
    tune_and_fit = Linear._tune_and_fit

    def spy(model, X, target, splits):
        fits.append((pd.DataFrame(X).groupby([0, 1, 2, 3]).ngroup().to_numpy(), splits))
        return tune_and_fit(model, X, target, splits)

    with mock.patch.object(Linear, "_tune_and_fit", spy):
        evaluate(cohort, *QUICK, "model=linear", "model.C=1", "protocol.resamples=2")
    for originals, splits in fits[-2:]:
        assert len(set(originals)) < len(originals) == 60
        assert (np.bincount(np.bincount(originals)) % 2 == 0).all()  # both rows, equally often
        assert not any(set(originals[fit]) & set(originals[out]) for fit, out in splits)


@pytest.mark.exhaustive
@pytest.mark.usefixtures("quick_store")
def test_a_model_that_memorises_noise_is_found_to_have_no_skill():
    settings = {"protocol.resamples": 10, "protocol.folds": 2, "report": False}
    model = KNeighborsClassifier(1)
    found = lacuna.run_experiment(
        table(600, effect=0), label="y", model=model, protocol="bootstrap", settings=settings
    ).optimism
    assert (found["estimator"], found["apparent"]["auroc"]) == ("out-of-bag", 1)
    assert found["corrected"]["auroc"] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    "overrides",
    [
        exhaustive("model=linear features=summary task=length_of_stay"),
        exhaustive("model=lightgbm features=means task=discharge"),
        exhaustive("model=epmd features=means"),
        exhaustive("model=auto"),
    ],
)
def test_series_notes_and_other_outcomes_are_resampled(cohort, overrides):
    options = ["protocol=bootstrap", "protocol.resamples=2", *overrides.split()]
    _, result = evaluate(cohort, *made_small(options))
    assert result.optimism["corrected"].keys() == result.metrics.keys()
    assert (result.predictions["resampled_low"] <= result.predictions["resampled_high"]).all()


def test_what_cannot_be_resampled_is_refused(cohort):
    with refused("to split by a column, use cv"):
        api.configure(["protocol=bootstrap", "+protocol.by=hospital"])
    with refused("transductive"):
        evaluate(cohort, "protocol=bootstrap", "model.transductive=true")

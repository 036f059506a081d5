from dataclasses import replace

import numpy as np
import pytest

from lacuna.core.errors import LacunaError
from lacuna.core.splits import folds_by_patient, holdout_by_patient
from lacuna.evaluation.calibration import IDEAL
from lacuna.evaluation.intervals import Bootstrap
from lacuna.models.linear import Linear
from lacuna.sources.simulated import Simulated
from lacuna.targets import TwoClasses
from tests.helpers import evaluate
from tests.references import auroc_within_folds

PATIENTS = np.random.default_rng(0).integers(100, size=400)


def test_no_patient_is_on_both_sides_and_folds_cover_every_row():
    folds = folds_by_patient(PATIENTS, 5, seed=0)
    assert sorted(np.concatenate([held_out for _, held_out in folds])) == list(range(400))
    for train, held_out in [*folds, holdout_by_patient(PATIENTS, 0.2, seed=0)]:
        assert len(train) + len(held_out) == 400
        assert not set(PATIENTS[train]) & set(PATIENTS[held_out])
        assert len(set(PATIENTS[held_out])) == pytest.approx(20, abs=1)


def test_a_rare_class_is_spread_over_the_folds():
    labels = np.isin(np.arange(400), np.unique(PATIENTS, return_index=True)[1][:5])
    assert [labels[rows].sum() for _, rows in folds_by_patient(PATIENTS, 5, 0, labels)] == [1] * 5


def test_the_head_is_tuned_by_patient(cohort, monkeypatch):
    seen, fit = [], Linear.fit
    monkeypatch.setattr(Linear, "fit", lambda *args: seen.append(args[3]) or fit(*args))
    _, result = evaluate(cohort, "model=linear", "features=summary")
    eligible = cohort.patients[cohort.episodes["observed_hours"] >= 48]
    np.testing.assert_array_equal(seen[0], eligible.drop(result.predictions["episode_id"]))


def test_cv_scores_every_eligible_episode_against_its_own_label(cohort):
    outcomes = cohort.outcomes.copy()
    outcomes.loc[:10, "died_in_hospital"] = np.nan
    overrides = ["model=linear", "features=summary", "protocol=cv", "task.hour=60"]
    _, result = evaluate(replace(cohort, outcomes=outcomes), *overrides)
    present = outcomes["died_in_hospital"][cohort.episodes["observed_hours"] >= 60]
    found = result.predictions
    assert dict(zip(found["episode_id"], found["label"], strict=True)) == present.dropna().to_dict()
    assert list(result.attrition.values()) == [300, len(present), present.count()]
    assert result.metrics["auroc"] == pytest.approx(auroc_within_folds(found))


@pytest.mark.exhaustive
def test_length_of_stay_beats_the_training_median():
    cohort = Simulated(episodes=800).load()
    _, result = evaluate(cohort, "model=linear", "features=summary", "task=length_of_stay")
    days = cohort.outcomes["days_to_discharge"][cohort.episodes["observed_hours"] >= 48]
    held_out = result.predictions["episode_id"]
    median_error = (days[held_out] - days.drop(held_out).median()).abs().mean()
    assert result.metrics["mae"] < median_error == pytest.approx(result.constant_baseline["mae"])


def test_an_hour_past_the_records_is_refused(cohort):
    with pytest.raises(LacunaError, match="no episode is observed past hour"):
        evaluate(cohort, "task.hour=5000")


@pytest.mark.parametrize(
    ("estimator", "setting"),
    [
        ("naive_bayes.GaussianNB", "imputer=mean"),  # dense input only
        ("tree.DecisionTreeClassifier", "imputer=mean"),  # sparse, with 32-bit indices only
        ("tree.DecisionTreeClassifier", "imputer=none"),  # gaps, in dense input only
        ("tree.DecisionTreeRegressor", "task=length_of_stay"),
    ],
)
@pytest.mark.exhaustive
def test_any_scikit_learn_estimator_can_be_the_model(cohort, estimator, setting):
    model = ["~model", f"+model._target_=sklearn.{estimator}", "tracking.run_name=other"]
    pipeline, result = evaluate(cohort, *model, setting, "features=summary")
    assert estimator.endswith(type(pipeline.model_).__name__)
    assert result.predictions["prediction"].nunique() > 1
    assert result.validation.keys() == result.metrics.keys() - IDEAL.keys()


def test_simulated_gaps_and_notes_are_informative():
    cohort = Simulated(episodes=3000).load()
    died, events, notes = cohort.outcomes["died_in_hospital"], cohort.events, cohort.notes
    measured = cohort.ids.isin(events["episode_id"][events["variable"] == "fio2"])
    noted = cohort.ids.isin(notes["episode_id"][notes["text"].str.contains("pressors")])
    for sign in (measured, noted):
        assert died[sign].mean() > 1.4 * died[~sign].mean()
    assert (cohort.outcomes["days_to_discharge"] * 24 >= cohort.episodes["observed_hours"]).all()
    assert cohort.outcomes["discharge_destination"].nunique() == 6
    assert cohort.patients.duplicated().any()


def test_intervals_resample_patients(cohort):
    cohort = replace(cohort, episodes=cohort.episodes.assign(patient_id=cohort.ids // 5))
    _, result = evaluate(cohort, "model=linear", "features=summary")
    ids, labels, risks = (column.to_numpy() for _, column in result.predictions.items())
    figures = TwoClasses().held_out_figures(labels, risks, Bootstrap(ids // 5, 20))
    assert (result.metrics, result.intervals) == figures


def test_an_imputer_that_changes_the_columns_is_refused(cohort):
    imputer = ["imputer._target_=sklearn.impute.SimpleImputer", "+imputer.add_indicator=true"]
    with pytest.raises(LacunaError, match="columns for 35"):
        evaluate(cohort, "model=linear", "features=summary", *imputer)

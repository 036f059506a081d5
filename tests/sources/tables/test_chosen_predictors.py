"""`dataset.predictors`, for tables and events."""

import numpy as np
import pandas as pd
import pytest

import lacuna
from lacuna.core.window import Window
from lacuna.protocols.comparison import compare
from tests.awkward import refused
from tests.helpers import trained


@pytest.fixture
def stays():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": np.arange(80) + 1000,
            "patient_id": np.arange(80) // 2 + 500,
            "Age": rng.normal(60, 10, 80).round(),
            "weight": ["70 kg", "150 lb"] * 40,
            "site": rng.choice(["north", "south"], 80),
            "seen": "2024-03-17",
            "died": rng.integers(2, size=80),
        }
    )


@pytest.fixture
def labs(stays):
    values = np.random.default_rng(1).lognormal(size=(3, 80)).round(2)
    tables = (
        pd.DataFrame({"id": stays["id"], "time": 1, "variable": name, "value": own})
        for name, own in zip(["Lactate", "urea", "sodium"], values, strict=True)
    )
    return pd.concat(tables, ignore_index=True)


def test_only_the_chosen_columns_are_predictors_and_patients_are_still_found(stays):
    cohort = lacuna.Table(stays, label="died", predictors=pd.Index(["age"])).load()
    assert list(cohort.descriptors) == ["Age"]
    assert cohort.patients.nunique() == 40
    assert "site" in cohort.groups  # for protocol.by


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"predictors": ["agee"]}, "'agee', which is no column of .*; did you mean 'Age'"),
        ({"predictors": ["age"], "keep": ["site"]}, "list it in predictors too"),
        ({"predictors": []}, "must list at least one"),
        ({"predictors": ["age", "died"]}, "died, which is already the label"),
        ({"predictors": ["age"], "drop": ["Age"]}, "both predictors and drop"),
        ({"predictors": ["age", "seen"]}, "seen, which holds dates"),
        ({"predictors": ["age", "patient_id"]}, "patient_id, which looks like an id"),
    ],
)
def test_a_name_that_cannot_be_a_predictor_is_refused(stays, settings, message):
    with refused(message):
        lacuna.Table(stays, label="died", **settings).load()


def test_events_take_descriptors_and_variables(stays, labs):
    def load(*names):
        return lacuna.Events(stays, labs, label="died", end="none", predictors=list(names)).load()

    cohort = load("age", "lactate")
    assert (list(cohort.descriptors), list(cohort.variables)) == (["Age"], ["lactate"])
    assert load("urea").descriptors.columns.empty
    assert load("age").events.empty
    with refused("no variable of the events; did you mean 'lactate'"):
        load("lactat")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scoring_needs_only_the_chosen_columns(stays, labs):
    labs["time"] = np.random.default_rng(2).uniform(0, 24, len(labs)).round(1)
    stays.to_csv("stays.csv", index=False)
    labs.to_csv("labs.csv", index=False)
    source = lacuna.Events(
        "stays.csv", "labs.csv", label="died", end="none", predictors=["age", "lactate"]
    )
    model = trained(source, "task.hour=24", "model=linear", "model.C=1", "features=trends").model
    chosen = lacuna.Events(stays[["id", "Age"]], labs[labs["variable"] == "Lactate"])
    assert model.predict(chosen).equals(model.predict(lacuna.Events(stays, labs)))
    # The time since the last lactate counts up to the last record, but not to one of urea.
    records = labs.rename(columns={"time": "hour"}).groupby("id")
    request = stays.assign(events=[own.to_dict("records") for _, own in records])
    risks = model.predict(request)["prediction"]
    np.testing.assert_allclose(risks, model.predict(chosen)["prediction"])
    with refused("predictors leaves out lactate, which the model needs"):
        model.predict(lacuna.Events(stays, labs, predictors=["age"]))


@pytest.mark.exhaustive
@pytest.mark.parametrize("spelling", ["lactat", "<b>Lactate</b>"])
def test_another_spelling_of_a_chosen_variable_is_not_left_out_in_silence(stays, labs, spelling):
    labs.loc[:1, "variable"] = spelling
    cohort = lacuna.Events(stays, labs, label="died", end="none", predictors=["lactate"]).load()
    assert len(cohort.events) == 78
    assert "named much like lactate: 2. If it is the same" in cohort.notices[-1]


@pytest.mark.exhaustive
def test_a_chosen_variable_that_falls_silent_is_no_sign_that_patients_left(stays, labs):
    labs.loc[(labs["variable"] == "urea") | (labs.index < 40), "time"] = 20
    source = lacuna.Events(stays, labs, label="died", end="none", predictors=["lactate"])
    assert not any("stop before" in notice for notice in source.load(Window(24)).notices)


@pytest.mark.exhaustive
@pytest.mark.usefixtures("quick_store")
def test_a_giveaway_is_to_be_removed_from_the_list(stays):
    leaky = stays.assign(buried=stays["died"])
    with refused("remove it from dataset.predictors"):
        source = lacuna.Table(leaky, label="died", predictors=["age", "buried"])
        lacuna.run_experiment(source, model="logistic")


@pytest.mark.exhaustive
@pytest.mark.usefixtures("quick_store")
def test_another_site_needs_only_the_chosen_columns_and_variables(stays, labs):
    names = ["age", "lactate", "urea"]
    source = lacuna.Events(stays, labs, label="died", end="none", predictors=pd.Index(names))
    settings = {"report": False, "protocol.bootstrap_draws": 2}
    model = lacuna.run_experiment(
        source, model="logistic", settings=settings | {"task.hour": 24}
    ).model
    there = stays[["id", "died"]].assign(id=stays["id"] + 500, Age=stays["Age"] + 0.5)
    # That site never measures urea, and its sodium could not be read.
    events = labs[labs["variable"] != "urea"].assign(id=labs["id"] + 500, unit="mmol/l")
    events.loc[events.index[-1], "unit"] = "mg/dl"
    elsewhere = lacuna.Events(there, events)
    risks = model.score(elsewhere).table["prediction"]
    judged = lacuna.validate_model(model, elsewhere, settings=settings)
    np.testing.assert_allclose(judged.predictions["prediction"], risks)
    revised = lacuna.update_model(model, elsewhere, settings=settings)
    assert revised.predictors == names
    assert {"Age", "lactate"} <= set(revised.equation["predictor"])
    more = lacuna.Events(there, events, predictors=[*names, "sodium"])
    assert "not used by the saved model: sodium." in " ".join(model.score(more).notices)


@pytest.mark.exhaustive
@pytest.mark.usefixtures("quick_store")
def test_runs_with_different_predictors_are_compared_only_on_the_same_split(stays):
    def run(names, seed=0):
        source = lacuna.Table(stays.drop(columns="weight"), label="died", predictors=names)
        settings = {"report": False, "save_model": False, "protocol.seed": seed}
        return lacuna.run_experiment(source, model="logistic", settings=settings)

    runs = {"all": run(None), "age": run(["age"])}
    gain = runs["all"].metrics["auroc"] - runs["age"].metrics["auroc"]
    assert compare(runs).tests["difference"][0] == pytest.approx(gain)
    with refused("different labels or splits"):
        compare(runs | {"site": run(["site"], seed=1)})

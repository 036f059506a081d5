"""Splits by time, by a column and by source."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_series_equal

from lacuna import api
from lacuna.core.errors import LacunaError
from lacuna.pipeline.preprocessing import Preprocessing
from lacuna.protocols.external import check_other_patients, joined
from lacuna.sources.simulated import Simulated
from lacuna.sources.tables.table import Table
from tests.helpers import evaluate, predictions


@pytest.fixture
def frame():
    rng, ids = np.random.default_rng(0), pd.RangeIndex(200, name="id")
    x = rng.normal(size=200)
    columns = {
        "patient": np.where(ids == 199, 0, ids),  # who comes back last, and to another site
        "admitted": pd.date_range("2020-01-01", periods=200),
        "site": ids % 10,
        "part": np.where(ids < 150, "Train", "Test"),
        "x": x,
        "y": np.where(ids % 25 == 3, np.nan, x + rng.normal(size=200) > 0),
    }
    frame = pd.DataFrame(columns, ids)
    frame.to_csv("t.csv")
    return frame


@pytest.fixture
def run(frame, monkeypatch):
    """The result, and each split's rows: those that the label-free stages saw, and the held out."""
    sides, represent = [], Preprocessing.fit_transform

    def spy(pipeline, train, held_out, *rest):
        assert not set(train.patients) & set(held_out.patients)
        sides.append((frame.loc[train.ids], frame.loc[held_out.ids], list(train.descriptors)))
        return represent(pipeline, train, held_out, *rest)

    monkeypatch.setattr(Preprocessing, "fit_transform", spy)
    roles = {"id": "id", "patient": "patient", "time": "admitted", "label": "y"}
    cohort = Table(path="t.csv", drop=["part"], **roles).load()
    return lambda *overrides: (evaluate(cohort, "task=label", "model=linear", *overrides)[1], sides)


def test_by_time_the_latest_episodes_of_new_patients_are_held_out(run):
    result, [(train, test, _)] = run("protocol.by=time")
    assert train["admitted"].max() < test["admitted"].min()
    assert (len(test), result.n["test"], result.straddling) == (38, 37, 1)
    assert 0 in train.index


def test_by_a_column_whole_levels_are_held_out_and_it_is_no_predictor(run):
    _, [(train, test, predictors)] = run("protocol.by=site")
    assert (test["site"].nunique(), set(train["site"]) & set(test["site"])) == (2, set())
    assert predictors == ["x"]


def test_the_users_own_split_also_from_a_dropped_column(run):
    result, [(train, test, _)] = run("protocol.by=part", "protocol.test=test")
    assert (set(train["part"]), set(test["part"])) == ({"Train"}, {"Test"})
    assert (len(train), len(test), result.n["test"], result.straddling) == (149, 50, 48, 1)


def test_folds_by_a_column_score_every_labelled_episode(run, frame):
    result, sides = run("protocol=cv", "protocol.by=site")
    assert predictions(result).index.tolist() == frame.dropna().index.tolist()
    assert len(sides) == 5
    assert not any(set(train["site"]) & set(test["site"]) for train, test, _ in sides)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("protocol.by=part", "protocol.test must list some of the values of part: test, train"),
        ("protocol.by=site protocol.test=[1,12]", "protocol.test must list some"),
        ("protocol.by=hospital", "has only: time, part, site, x"),
        ("protocol.test=1", "name that with protocol.by"),
        ("protocol=cv protocol.by=time", "would train on the future"),
        (
            "protocol=cv dataset@external=table external.path=t.csv",
            "external data set is the split",
        ),
        ("external.path=.", "dataset@external=NAME"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(run, overrides, message):
    with pytest.raises(LacunaError, match=message):
        run(*overrides.split())


@pytest.mark.exhaustive
def test_an_external_source_with_the_same_ids_is_only_scored(cohort):
    other, overrides = Simulated(episodes=100, seed=1).load(), ["model=linear", "features=summary"]
    pipeline, result = evaluate(cohort, *overrides, external=other)
    eligible = pipeline.task.eligible
    assert result.n == {"train": len(eligible(cohort)), "test": len(eligible(other))}
    assert result.external_attrition["simulated"] == 100
    found = result.predictions.set_index("episode_id")
    assert found["label"].to_dict() == pipeline.task.labels(eligible(other)).to_dict()
    np.testing.assert_allclose(found["prediction"], pipeline.predict(eligible(other)), rtol=1e-5)
    few = predictions(evaluate(cohort, *overrides, external=other.take(other.ids[:50]))[1])
    assert_series_equal(few, found["prediction"][few.index], rtol=1e-5)


def test_two_sources_meet_in_what_both_record(cohort):
    def recording(**values):
        events = pd.DataFrame({"variable": pd.Categorical([*values]), "value": values.values()})
        return replace(cohort, events=events.assign(episode_id=1, hour=0.0))

    train = recording(arterial_mean_bp=70.0, cuff_mean_bp=75.0, lactate=2.0)
    test = recording(mean_bp=80.0, glucose=99.0)
    both = joined(train, replace(test, descriptors=test.descriptors.drop(columns="sex")))
    assert both.events[["variable", "value"]].to_numpy().tolist() == [
        ["mean_bp", value] for value in (70, 75, 80)
    ]
    assert both.notices[-1] == "Left out, as the external data set lacks them: rare variables, sex."


@pytest.mark.usefixtures("quick_store")
def test_two_tables_that_share_patients_are_refused(frame):
    frame[:120].to_csv("a.csv")
    frame[120:].to_csv("b.csv")
    overrides = ["dataset=table", "dataset@external=table", "model=linear"]
    for side, file in {"dataset": "a.csv", "external": "b.csv"}.items():
        overrides += [f"{side}.path={file}", f"{side}.label=y", f"{side}.id=id"]
    with pytest.raises(LacunaError, match="1 external episodes have the patient ids of training"):
        api.run(api.configure(overrides), "out")
    frame[120:199].to_csv("b.csv")
    assert api.run(api.configure(overrides), "out").n == {"train": 115, "test": 76}
    assert Path("out/attrition.csv").read_text().splitlines() == [
        "source,rule,removed,left",
        "dataset,in the table,0,120",
        "dataset,with a known outcome,5,115",
        "external,in the table,0,79",
        "external,with a known outcome,3,76",
    ]


@pytest.mark.exhaustive
def test_a_model_trained_on_physionet_is_scored_on_eicu(physionet_folder):
    source = ["dataset=physionet2012", f"dataset.path={physionet_folder}", "dataset.test=[]"]
    external = ["dataset@external=eicu", f"external.path={physionet_folder.parent / 'eicu-demo'}"]
    result = api.run(api.configure([*source, *external, "model=linear", "features=summary"]), "out")
    assert result.n == {"train": 4000, "test": 919}
    assert result.metrics["auroc"] > 0.7


@pytest.mark.exhaustive
def test_an_external_tables_capitals_do_not_matter_but_its_units_are_named(frame):
    frame["y"] = pd.cut(frame["x"], [-9, -0.5, 0.5, 9], labels=["Home", "Rehab", "Died"])
    frame["glucose"] = 100 + frame["site"]
    frame[["x", "glucose", "part", "y"]][:150].to_csv("a.csv", index=False)
    other = frame[150:].assign(y=frame["y"].str.upper(), glucose=5.5)
    other[["x", "glucose", "part", "y"]].rename(columns=str.upper).to_csv("b.csv", index=False)
    train, test = (Table(path=path, label="y").load() for path in ("a.csv", "b.csv"))
    _, result = evaluate(train, "task=label", "model=linear", external=test)
    assert result.metrics["mc_auroc"] > 0.9
    assert result.notices[-1].endswith("check units and wording: glucose, part.")
    with pytest.raises(LacunaError, match="repeats the training episodes"):
        check_other_patients(train, train)

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lacuna import api
from lacuna.core.errors import LacunaError
from lacuna.evaluation.giveaways import giveaways
from lacuna.sources.meds import Meds
from lacuna.tasks.label import Label

NOON = pd.Timestamp("2020-06-15 12:00")
HOUR = pd.Timedelta(hours=1)
DATA = [
    (1, None, "GENDER//F", None),
    (1, None, "HEIGHT", 160),
    (1, pd.Timestamp("1960-06-15 12:00"), "MEDS_BIRTH", None),
    (1, NOON - 100 * HOUR, "LAB//Na", 130),
    (1, NOON - HOUR, "BLOOD//A+", None),
    (1, NOON, "LAB//Na", 140),
    (1, NOON + HOUR / 3600, "LAB//Na", 150),
    (1, NOON + HOUR, "MEDS_DEATH", None),
    (2, NOON - HOUR, "BLOOD//A-", None),
    (3, NOON, "LAB//Na", 135),
]


def save(path, rows, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(rows, columns=list(columns)).astype(columns).to_parquet(path)


def write(data, labels, splits=None, **label_type):
    moment = "datetime64[us]"
    for shard in {row[0] % 2 for row in data}:
        rows = [row for row in data if row[0] % 2 == shard]
        columns = {"subject_id": int, "time": moment, "code": "str", "numeric_value": "float32"}
        save(f"my [meds]/data/train/{shard}.parquet", rows, **columns)
    label_type = label_type or {"boolean_value": bool}
    save("labels/a/0.parquet", labels, subject_id=int, prediction_time=moment, **label_type)
    if splits:
        save("my [meds]/metadata/subject_splits.parquet", splits, subject_id=int, split="str")
    return Meds(path="my [meds]", labels_path="labels")


def test_an_episode_sees_its_subjects_data_up_to_and_at_the_prediction_time():
    source = write(DATA, [(1, NOON, True), (2, NOON, False)])
    save("my [meds]/data/.logs/x.parquet", [(1,)], other=int)
    cohort = source.load()
    assert Label().labels(cohort).to_dict() == {1: 1, 2: 0}
    assert cohort.events.to_numpy().tolist() == [[1, -100, "LAB//Na", 130], [1, 0, "LAB//Na", 140]]
    assert cohort.descriptors.loc[1].to_dict() == {"HEIGHT": 160, "age": 60}
    first, second = (set(text.split()) for text in cohort.notes["text"])
    assert (len(first), len(second), first & second) == (2, 1, set())
    source.lookback_days = 1
    assert source.load().events["value"].tolist() == [140]
    assert source.load().descriptors.loc[1, "age"] == 60


def test_a_subject_with_two_labels_has_two_episodes():
    labels = [(1, NOON, "b"), (1, NOON - 2 * HOUR, "a"), (3, NOON, "c")]
    cohort = write(DATA, labels, categorical_value="str").load()
    early, late, _ = cohort.ids
    assert (early, late) == ("1@2020-06-15T10:00:00", "1@2020-06-15T12:00:00")
    assert cohort.patients.tolist() == [1, 1, 3]
    assert cohort.outcomes["label"].tolist() == ["a", "b", "c"]
    assert cohort.events.groupby("episode_id")["value"].max()[[early, late]].tolist() == [130, 140]


def test_data_without_the_optional_columns():
    source = write(DATA, [(1, NOON, 2.5), (2, NOON, 0.5)], float_value="float32")
    for shard in Path(source.path).rglob("*.parquet"):
        pd.read_parquet(shard).drop(columns="numeric_value").to_parquet(shard)
    cohort = source.load()
    assert (len(cohort.events), len(cohort.notes)) == (0, 2)


@pytest.mark.parametrize(
    ("labels", "splits", "message"),
    [
        ([(1, NOON, True), (1, NOON, False)], None, "labels subject 1 twice"),
        ([(1, None, True)], None, "without subject_id or prediction_time"),
        ([(9, NOON, True)], None, "no data of these subjects"),
        ([(1, NOON, True)], [(1, "train"), (1, "held_out")], "subject 1 in two splits"),
    ],
)
def test_labels_and_splits_that_cannot_be_right_are_refused(labels, splits, message):
    with pytest.raises(LacunaError, match=message):
        write(DATA, labels, splits).load()


def test_a_run_keeps_to_the_split_file_and_learns_from_codes_and_values():
    rng, subjects = np.random.default_rng(0), range(200)
    coded, value = rng.random(200) < 0.3, rng.normal(size=200)
    data = [(s, NOON - HOUR, "LAB", value[s]) for s in subjects]
    data += [(s, NOON - HOUR, f"ICD//I50.{int(coded[s])}", None) for s in subjects]
    data += [(s, NOON - HOUR, f"RARE//{s}", 1) for s in subjects[:3]]
    labels = [(s, NOON, coded[s] or value[s] > 0.5) for s in subjects]
    names = ["train"] * 120 + ["tuning"] * 20 + ["held_out"] * 50 + ["pretraining"] * 5
    write(data, labels, list(zip(subjects, names, strict=False)))
    source = ["dataset=meds", "dataset.path=my [meds]", "dataset.labels_path=labels"]
    result = api.run(api.configure([*source, "model=linear", "features.max_variables=1"]), "out")
    assert result.predictions["episode_id"].tolist() == list(range(140, 190))
    assert list(result.attrition.values()) == [200, 190, 190]
    assert result.metrics["auroc"] > 0.95
    assert result.notices == ["3 rarer variables are past features.max_variables, and unused."]


def test_a_code_that_gives_the_label_away_is_named():
    data = [(s, NOON, code, None) for s in range(60) for code in ["VISIT", "HOSPICE"][: 1 + s % 2]]
    cohort = write(data, [(s, NOON, s % 2) for s in range(60)]).load()
    assert giveaways(Label().observed(cohort), Label().labels(cohort)) == {"the code c_hospice": 1}

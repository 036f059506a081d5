from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from lacuna import api
from lacuna.core.errors import LacunaError
from lacuna.sources.tables.table import Table
from lacuna.tasks.label import Label
from tests.helpers import QUICK, evaluate, predictions


def labels(cells, **settings):
    rows = "".join(f"{row};{cell}\n" for row, cell in enumerate(cells.split("|")))
    Path("t.csv").write_text(f"x;y\n{rows}")
    return Label(**settings).labels(Table(path="t.csv", label="y").load())


@pytest.mark.parametrize(
    ("cells", "settings", "expected"),
    [
        ("0|1|NA|1,0", {}, [0, 1, 1]),
        ("Yes|no|Unknown|YES", {}, [1, 0, 1]),
        ("Survived|Died", {}, [0, 1]),
        ("alive|Dead|dead", {}, [0, 1, 1]),
        ("-1|1", {}, [0, 1]),
        ("1|2|2", {"positive": 2}, [0, 1, 1]),
        ("1|0", {"positive": 0}, [0, 1]),
        ("Yes|No", {"positive": "yes"}, [1, 0]),
        ("Ja|Nein", {"positive": "nein"}, [0, 1]),
        ("<30|>30|NO", {"positive": "<30"}, [1, 0, 0]),
        ("home|Rehab|died", {"positive": ["rehab", "died"]}, [0, 1, 1]),
        ("Home|home|None|Rehab", {}, ["Home", "Home", "None", "Rehab"]),
        ("0|1|2", {}, ["0", "1", "2"]),
        ("0|1|2", {"kind": "number"}, [0.0, 1.0, 2.0]),
        ("0,5|1|2", {}, [0.5, 1.0, 2.0]),
    ],
)
def test_the_kind_and_the_event_of_a_label(cells, settings, expected):
    found = labels(cells, **settings).tolist()
    assert (found, type(found[0])) == (expected, type(expected[0]))


@pytest.mark.parametrize(
    ("cells", "settings", "message"),
    [
        ("1|2", {}, "values are 1, 2; name the event in task.positive"),
        ("A|B", {}, "name the event in task.positive"),
        ("A|B", {"positive": "C"}, "some, not all, of the labels: A, B"),
        ("0|1|" * 50 + "9", {}, r"yes or no but for a few values \(0, 1, 9\)"),
        ("Yes|No|" * 50 + "maybe", {}, "yes or no but for a few values"),
        ("1|1|", {}, "has only one value; an empty cell"),
        ("A|B|C", {"kind": "number"}, "the label holds text"),
    ],
)
def test_an_unclear_label_is_refused(cells, settings, message):
    with pytest.raises(LacunaError, match=message):
        labels(cells, **settings)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 3)), columns=["a", "b", "c"])
    frame["patient"] = np.arange(300) // 2
    frame["amount"] = 10 * frame["a"] + rng.normal(0, 8, 300)
    frame["place"] = (frame[["a", "b", "c"]] + rng.normal(size=(300, 3))).idxmax(axis=1)
    frame.to_csv("t.csv", index=False)
    return frame


@pytest.mark.usefixtures("quick_store")
def test_a_table_brings_its_task_and_each_kind_of_label_its_metric(table):
    def run(label, other):
        source = ["dataset=table", "dataset.path=t.csv", f"dataset.label={label}", "report=false"]
        return api.run(api.configure([*source, f"dataset.drop=[{other}]", "model=linear"]), "out")

    number = run("amount", "place")
    assert number.metrics["mae"] < 0.9 * number.constant_baseline["mae"]
    classes = run("place", "amount")
    found = pd.read_parquet("out/predictions.parquet")
    chances = found[["probability_a", "probability_b", "probability_c"]].to_numpy()
    assert found["label"].tolist() == table["place"][found["episode_id"] - 1].tolist()
    assert found["prediction"].tolist() == ["abc"[best] for best in chances.argmax(axis=1)]
    expected = roc_auc_score(found["label"], chances, multi_class="ovo")
    assert classes.metrics == {"mc_auroc": pytest.approx(expected)}
    assert expected > 0.7


@pytest.mark.parametrize("model", ["linear", "lightgbm"])
@pytest.mark.exhaustive
def test_a_class_of_one_patient_does_not_stop_a_run(table, model):
    table.loc[0, "place"] = "Rare"
    table.to_csv("t.csv", index=False)
    cohort = Table(path="t.csv", label="place", drop=["amount"]).load()
    _, result = evaluate(cohort, "task=label", "protocol=cv", "protocol.folds=2", *QUICK[model])
    found = result.predictions.set_index("episode_id")
    np.testing.assert_allclose(found.filter(like="probability").sum(axis=1), 1)
    assert found.loc[1, "probability_Rare"] == 0
    assert roc_auc_score(found["label"] == "c", found["probability_c"]) > 0.7


def test_unlabelled_rows_serve_the_label_free_stages_only(table):
    table.loc[table.index >= 100, "amount"] = np.nan
    table.loc[table.index % 2 == 1, "amount"] = np.nan  # so every patient has such a row
    table.to_csv("t.csv", index=False)
    cohort = Table(path="t.csv", label="amount", drop=["place"]).load()
    pipeline, result = evaluate(cohort, "task=label", "model=linear")
    assert (result.n, result.unlabelled) == ({"train": 40, "test": 10}, 240)
    assert len(pipeline.model_.out_of_fold_) == 40
    held_out = cohort.patients.isin(cohort.patients[predictions(result).index])
    means = pipeline.preprocessing.steps[0].means_["numbers"]
    np.testing.assert_allclose(means, cohort.descriptors[~held_out].mean(), atol=1e-6)


def test_a_source_without_the_tasks_outcome_says_so(table):
    cohort = Table(path="t.csv", label="place").load()
    with pytest.raises(LacunaError, match="no died_in_hospital outcome; use task=label"):
        evaluate(cohort, "model=linear")
    with pytest.raises(LacunaError, match=r"set dataset\.label"):
        evaluate(replace(cohort, outcomes=cohort.outcomes[[]]), "task=label", "model=linear")

"""Numbers that stand for a gap are gaps, and no other number becomes one."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lacuna
from lacuna import LacunaError, api
from lacuna.sources.tables.events import Events
from lacuna.sources.tables.table import Table
from tests.helpers import trained
from tests.sources.cases import sampled

ROWS = 200
_rng = np.random.default_rng(0)
VALUES = {
    "age": _rng.integers(18, 91, ROWS),
    "glucose": _rng.integers(50, 600, ROWS),
    "lipid": _rng.integers(40, 1500, ROWS),
    "income": _rng.integers(0, 200, ROWS) * 1000,
    "balance": _rng.integers(-3000, 3000, ROWS),
    "saturation": _rng.integers(95, 99, ROWS),
    "lactate": _rng.uniform(0.4, 9, ROWS).round(1),
    "smoker": _rng.integers(2, size=ROWS),
    "falls": _rng.integers(6, size=ROWS),
}
TABLE = pd.DataFrame(VALUES).assign(died=_rng.integers(2, size=ROWS))


def source(table, **settings):
    table.to_csv("table.csv", index=False)
    return Table(path="table.csv", **{"label": "died"} | settings)


def with_code(name, code, count):
    return TABLE.assign(**{name: np.where(TABLE.index < count, code, TABLE[name])})


@sampled(
    ("name", "code", "count"),
    [
        ("age", 999, 1), ("age", -999, 1), ("age", -1, 5), ("age", 888, 120), ("glucose", 999, 9),
        ("income", -999, 1), ("income", 9999999, 2), ("balance", -9999, 4), ("lactate", 99.9, 4),
        ("lactate", -9, 1), ("smoker", 9, 6), ("smoker", 99, 6),
    ], quick=[0, 8],
)  # fmt: skip
def test_a_code_far_from_all_else_is_a_gap(name, code, count):
    table = with_code(name, code, count)[[name, "died"]]
    cohort = source(table).load()
    np.testing.assert_array_equal(cohort.descriptors[name], TABLE[name].mask(TABLE.index < count))
    assert f"{name}: {code}, far from all other values, is read as a gap" in cohort.notices[1]
    assert source(table, keep=[name]).load().descriptors[name].isna().sum() == count
    measured = source(table, missing={name: []}).load()
    np.testing.assert_array_equal(measured.descriptors[name], table[name])


@sampled(
    ("name", "code", "count"),
    [
        ("age", 99, 5), ("lipid", 999, 5), ("glucose", 777, 1), ("balance", -999, 3),
        ("saturation", 99, 50), ("falls", 9, 4), ("smoker", -1, 60), ("age", 950, 3),
    ],
    quick=[1, 2],
)  # fmt: skip
def test_a_number_that_may_have_been_measured_stays(name, code, count):
    table = with_code(name, code, count)[[name, "died"]]
    np.testing.assert_array_equal(source(table).load().descriptors[name], table[name])


def test_zero_is_pointed_out_where_it_stands_apart_and_is_a_gap_by_column():
    table = with_code("glucose", 0, 20)
    [notice] = source(table).load().notices[1:]
    assert notice.startswith("Zero stands apart from the other values of glucose, and")
    overrides = ["dataset=table", "dataset.path=table.csv", "dataset.missing={Glucose:[0]}"]
    found = api.configure(overrides).source.load().descriptors
    assert found.isna().sum().loc[lambda gaps: gaps > 0].to_dict() == {"glucose": 20}
    with pytest.raises(LacunaError, match="no column 'glucos'"):
        source(table, missing={"glucos": [0]}).load()


@sampled(
    ("labels", "missing", "unknown"),
    [
        ([0, 1], [0], []), ([0, 1], [1], []), ([-1, 1], [-1], []), ([0, 1, 2, 3], [0, 3], []),
        ([90.5, 99, 120], [99], []), (["none", "severe"], ["none"], []),
        ([0, 1, 9], [9], [9]), ([0, 1, -1], [-1], [-1]), ([2.5, 7, -999], None, [-999]),
        (["yes", "no", "refused"], ["refused"], ["refused"]), ([0, 1, 2], {"died": [0]}, [0]),
    ],
    quick=[1, 5, 6],
)  # fmt: skip
def test_the_label_loses_only_what_is_clearly_no_outcome(labels, missing, unknown):
    table = TABLE[["age"]].assign(died=np.resize(labels, ROWS))
    found = source(table, missing=missing).load().outcomes["label"]
    assert found.isna().tolist() == table["died"].isin(unknown).tolist()


@pytest.mark.exhaustive
def test_describe_shows_the_extremes():
    source(with_code("age", 950, 1))
    gaps = api.describe(api.configure(["dataset=table", "dataset.path=table.csv"])).gaps
    assert gaps.loc["age", ["lowest", "highest"]].tolist() == [VALUES["age"][1:].min(), 950]


def test_a_model_reads_codes_as_in_training_and_knows_one_that_it_never_met():
    table = with_code("glucose", 0, 20).assign(smoker=with_code("smoker", 9, 6)["smoker"])
    model = trained(source(table, missing={"glucose": [0]}), "model=linear", "model.C=10").model
    coded = TABLE[50:53].assign(glucose=0, smoker=9, age=-999, falls=0)
    expected = model.score(coded.assign(glucose=np.nan, smoker=np.nan, age=np.nan)).table
    for episodes in (coded, coded.astype(str), source(coded), Table(coded)):
        found = model.score(episodes).table
        np.testing.assert_allclose(found["prediction"], expected["prediction"])
        assert set(found["warning"]) == {"Dropped as implausible; check the units: age."}


@sampled(("missing", "falls"), [({"glucose": [0]}, ROWS), ([0], 0)], quick=[0])
def test_events_have_codes_too_but_their_ids_and_times_do_not(missing, falls):
    TABLE[["died"]].assign(age=with_code("age", 999, 4)["age"]).to_csv("s.csv", index_label="id")
    wide = with_code("glucose", 0, 20)[["glucose"]].assign(
        lactate=with_code("lactate", -999, 3)["lactate"], falls=0
    )
    wide.melt(ignore_index=False).assign(time=0).to_csv("e.csv", index_label="id")
    cohort = Events(path="s.csv", events_path="e.csv", label="died", missing=missing).load()
    counts = cohort.events["variable"].value_counts()
    assert [counts.get(name, 0) for name in wide] == [ROWS - 20, ROWS - 3, falls]
    assert cohort.conventions.missing["glucose"] == [0]
    assert -999 in cohort.conventions.missing["lactate"]
    assert 999 in cohort.conventions.missing["age"]


def test_a_file_without_a_header_takes_the_names_that_it_is_given():
    Path("bare.csv").write_text("61,0\n72,1\n")
    cohort = Table(path="bare.csv", columns=["age", "died"], label="died").load()
    assert cohort.descriptors["age"].tolist() == [61, 72]


def test_a_limit_of_detection_is_no_code():
    table = TABLE.assign(lactate=[">999"] * 5 + TABLE["lactate"].tolist()[5:])
    assert source(table).load().descriptors["lactate"].tolist()[:5] == [999] * 5


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["BP (mmHg)", "Größe", "BP, systolic: day 1", "SpO2 %"])
def test_the_advice_about_zero_works_for_any_name(name):
    table = source(
        with_code("glucose", 0, 20)[["age", "glucose", "died"]].rename(columns={"glucose": name})
    )
    advice = table.load().notices[1].partition(" as in ")[2].removesuffix(".")
    for typed in (advice, f"dataset.missing={{age:[-5], '{name}': [0]}}"):
        given = api.configure(["dataset=table", "dataset.path=table.csv", typed]).source
        assert given.load().descriptors[name].isna().sum() == 20
    cohort = lacuna.load_cohort(Table(path="table.csv", missing={name: [0]}))
    assert cohort.descriptors[name].isna().sum() == 20

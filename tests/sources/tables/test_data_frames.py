"""A data frame is read as the same table in a file is."""

import datetime as dt
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from lacuna.core.errors import LacunaError
from lacuna.core.window import Window
from lacuna.pipeline.cache import Cache
from lacuna.sources.tables.events import Events
from lacuna.sources.tables.table import Table
from tests.sources.cases import sampled

ROWS = 40


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "patient_id": np.arange(ROWS) // 2 + 500,
            "age": np.r_[-999, rng.integers(40, 90, ROWS - 1)],
            "lactate": np.where(rng.random(ROWS) < 0.3, np.nan, rng.lognormal(size=ROWS).round(3)),
            "sex": rng.choice(["Female", "Male"], ROWS),
            "smoker": rng.random(ROWS) < 0.5,
            "seen": pd.date_range("2024-01-01 08:00", periods=ROWS, freq="31h"),
            "died": rng.integers(2, size=ROWS),
        }
    )


def load(table, **settings):
    return Table(table, **{"label": "died"} | settings).load()


def assert_same(cohort, expected):
    for part in ("episodes", "descriptors", "outcomes", "events"):
        assert_frame_equal(getattr(cohort, part), getattr(expected, part), check_exact=True)
    assert cohort.conventions == expected.conventions
    assert cohort.notices == expected.notices


def test_a_frame_gives_the_cohort_of_its_files(frame):
    frame.to_csv("table.csv", index=False)
    frame.to_parquet("table.parquet")
    cohort = load(frame, time="seen")
    assert list(cohort.descriptors) == ["age", "lactate", "sex", "smoker"]
    assert cohort.patients.nunique() == ROWS // 2
    assert np.isnan(cohort.descriptors["age"].iloc[0])
    for file in ("table.csv", Path("table.parquet")):
        assert_same(cohort, load(file, time="seen"))


HELD_AS = {
    "named index": lambda f: f.set_index("patient_id"),
    "index and column": lambda f: f.set_index("patient_id", drop=False),
    "two levels": lambda f: f.set_index(["patient_id", "seen"]),
    "one named level": lambda f: f.set_index("patient_id", append=True),
    "filtered": lambda f: f.set_axis(np.arange(ROWS)[::-1] * 3),
    "concatenated": lambda f: f.set_axis(np.arange(ROWS) % 25),
    "nullable": lambda f: f.convert_dtypes(),
    "arrow columns": lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda f: f.astype(object),
    "categorical": lambda f: f.astype("category"),
    "single precision": lambda f: f.astype({"lactate": "float32"}),
    "sparse": lambda f: f.astype({"lactate": pd.SparseDtype(float)}),
    "two rows of names": lambda f: f.set_axis(pd.MultiIndex.from_product([f, [""]]), axis=1),
    "arrow table": pa.Table.from_pandas,
}


@sampled("form", HELD_AS, quick=[0, 6, 9])
def test_how_a_frame_is_held_makes_no_difference_and_it_is_not_changed(frame, form):
    held = HELD_AS[form](frame)
    assert_same(load(held), load(frame))
    assert held.equals(HELD_AS[form](frame))


def test_odd_columns_are_read_by_what_they_hold():
    odd = pd.DataFrame(
        {
            0: [1.5, "<0.1", None, Decimal("2.25")],
            1: pd.to_timedelta(["90min", "2D", None, "1h"]),
            ("hr", "max"): [80, 95, 70, 120],
            "band": pd.cut([45, 55, 45, np.nan], [40, 50, 60]),
            "sex": [b"f", b"m", b"m", None],
            "start": [dt.date(2024, 1, 1), dt.datetime(2024, 1, 2, 9, 30), None, pd.NaT],
        }
    )
    cohort = Table(odd, time="start").load()
    expected = {
        "0": [1.5, 0.1, None, 2.25],
        "1": [1.5, 48, None, 1],
        "hr_max": [80.0, 95, 70, 120],
        "band": ["(40, 50]", "(50, 60]", "(40, 50]", None],
        "sex": ["f", "m", "m", None],
    }
    assert_frame_equal(cohort.descriptors, pd.DataFrame(expected, cohort.ids))
    assert cohort.episodes["time"][2] == pd.Timestamp("2024-01-02 09:30")


def test_a_numbered_column_is_found_and_its_categories_gain_no_digits():
    table = pd.DataFrame({3: pd.Categorical(np.float32([1.1, 2.6])), 8: [0, 1], 4: [5, 6]})
    cohort = Table(table, label=table.columns[1]).load()
    assert cohort.descriptors.to_dict("list") == {"3": [1.1, 2.6], "4": [5, 6]}


@sampled("zone", ["Europe/Rome", "UTC", "America/New_York"], quick=[0])
def test_a_variable_dated_by_the_day_is_known_once_that_day_has_ended_in_any_zone(zone):
    stays = pd.DataFrame({"id": [1], "start": pd.Timestamp("2024-01-13 08:00", tz=zone)})
    times = pd.to_datetime(["2024-01-14 00:00", "2024-01-14 00:00", "2024-01-14 10:00"])
    labs = pd.DataFrame({"id": 1, "variable": ["crp", "hr", "hr"], "value": [80, 70, 75]})
    cohort = Events(stays, labs.assign(time=times.tz_localize(zone)), time="start").load()
    assert cohort.events["known_hour"].tolist() == [40, 16, 26]


def test_a_named_index_can_be_the_id(frame):
    stays = frame.set_axis(pd.RangeIndex(100, 100 + ROWS, name="stay"))
    assert load(stays, id="stay").ids.tolist() == list(range(100, 100 + ROWS))


@pytest.mark.parametrize("dtype", ["float64", "Float64", "double[pyarrow]"])
def test_long_ids_that_a_merge_made_floats_keep_their_digits(dtype):
    stays = pd.DataFrame({"stay": [123456789012.0, 123456789013.0], "age": [70, 60]}, dtype=dtype)
    assert Table(stays, id="stay").load().ids.tolist() == [123456789012, 123456789013]


def test_an_unnamed_index_that_may_hold_patients_is_not_passed_over(frame):
    patients = frame.pop("patient_id").to_numpy()
    assert any("rename_axis" in notice for notice in load(frame.set_axis(patients)).notices)
    frame.index = [f"P{number}" for number in patients]
    with pytest.raises(LacunaError, match="index repeats values and has no name"):
        load(frame)
    assert load(frame.rename_axis("patient_id")).patients.nunique() == ROWS // 2


@sampled(
    ("index", "row"),
    [
        ([10, 20, 30], "row with index 20"),
        (["a", "b", "c"], "row with index 'b'"),
        ([0, 0, 1], r"row at position 1 \(counting from 0\)"),
    ],
    quick=[2],
)
def test_a_refusal_names_the_row_as_the_frame_does(index, row):
    with pytest.raises(LacunaError, match=f"^the data frame, {row}, column 'x': 'inf' is not a"):
        Table(pd.DataFrame({"x": [1.5, np.inf, 3]}, index)).load()


@sampled(
    ("make", "message"),
    [
        (lambda f: Table(f.to_numpy()), "path must be a file's path or a data frame, not ndarray"),
        (lambda f: Table(f["sex"]), "not Series"),
        (lambda f: Table(f.to_dict("records")), "not list"),
        (lambda f: Table(None), "not None"),
        (lambda f: Events(f, f["sex"]), "events_path must be"),
        (lambda f: Table(f, label=f["sex"]), "label takes no Series"),
        (lambda f: Table(f, drop=f[["sex"]]), "drop takes no DataFrame"),
        (lambda f: Table(f, label="dead"), "the data frame has no column 'dead'"),
        (lambda f: Table(f, columns=["a"]), "the data frame names its own columns"),
        (lambda f: Table(f[["age", "age"]]), "two columns are called 'age'"),
        (lambda f: Table(f.rename_axis("age")), "two columns are called 'age'"),
        (lambda f: Table(f.assign(codes=[[1, 2]] * ROWS)), "'codes' holds lists"),
        (lambda f: Table(pa.table({"codes": [[1, 2]]})), "'codes' holds lists"),
        (lambda f: Table(f[:0]), "the data frame has no rows"),
        (lambda f: Table(f[[]]), "the data frame has no rows"),
    ],
    quick=[0, 1, 2, 3, 4, 5, 6, 9, 11, 12, 14],
)
def test_what_cannot_be_read_is_refused_without_showing_rows(frame, make, message):
    with pytest.raises(LacunaError, match=message) as refusal:
        make(frame).load()
    assert "Male" not in str(refusal.value)


def test_a_source_with_a_frame_is_an_ordinary_dataclass(frame):
    source = Events(frame, "labs.csv", label="died")
    assert source.given == ["path", "events_path", "label"]
    assert source.files() == [Path("labs.csv")]
    assert repr(source).startswith(
        "Events(path=<data frame of 40 rows and 7 columns>, label='died'"
    )
    assert Table(Path("stays.csv")) == Table("stays.csv") != Table("stays.csv", label="died")


def test_new_rows_are_read_as_in_training_and_none_is_skipped(frame):
    known = load(frame).conventions
    new = pd.DataFrame({"age": [None, -999, 70], "lactate": None, "sex": None, "smoker": None})
    [cohort] = Table(new).new_episodes(Window(), known)
    assert cohort.descriptors["age"].fillna(0).tolist() == [0, 0, 70]


def test_cells_are_the_frames_rows(frame):
    cells = Table(frame.set_index("patient_id"), label="died").cells(pd.Index([2]))
    assert list(cells) == list(frame)
    assert cells.loc[2, ["patient_id", "age"]].tolist() == ["500", str(frame["age"][1])]


def test_events_take_frames_and_files_in_any_mix():
    start = pd.to_datetime(["2024-03-13 08:00", "2024-03-14 20:00"]).tz_localize("Europe/Rome")
    stays = pd.DataFrame({"id": [4, 7], "start": start, "age": [70, 60], "died": [1, 0]})
    times = start[[0, 0, 1]] + pd.to_timedelta(["90min", "5h", "2h"])
    labs = pd.DataFrame(
        {
            "id": [4, 4, 7],
            "time": times,
            "variable": ["K", "rhythm", "K"],
            "value": [4.125, "AF", 5],
        }
    )
    stays.to_csv("stays.csv", index=False)
    labs.to_csv("labs.csv", index=False)
    settings = {"label": "died", "time": "start"}
    expected = Events("stays.csv", "labs.csv", **settings).load()
    assert expected.events["hour"].tolist() == [1.5, 5, 2]
    for tables in [(stays, labs), ("stays.csv", labs.set_index("id")), (stays, "labs.csv")]:
        assert_same(Events(*tables, **settings).load(), expected)
    [new] = Events(stays, labs[:0], time="start").new_episodes(Window(), expected.conventions)
    assert (len(new), len(new.events)) == (2, 0)
    refusal = "the data frame of events, row with index 2, column 'id': '7' is not an id in the"
    with pytest.raises(LacunaError, match=refusal):
        Events(stays[:1], labs, time="start").load()


def test_a_duration_keeps_its_own_unit_beside_times_in_minutes():
    stays = pd.DataFrame({"id": [1], "end": [600]})
    labs = pd.DataFrame({"id": [1], "time": pd.Timedelta("90min"), "variable": "k", "value": 4.5})
    labs.to_parquet("labs.parquet")
    for events in (labs, labs.convert_dtypes(dtype_backend="pyarrow"), "labs.parquet"):
        cohort = Events(stays, events, end="end", time_unit="minutes").load()
        assert cohort.events["hour"].tolist() == [1.5]
        assert cohort.episodes["observed_hours"].tolist() == [10]


@sampled("form", [form for form in HELD_AS if form != "arrow table"], quick=[9])
def test_a_changed_frame_never_gets_the_cached_cohort(frame, form, tmp_path):
    cache, source = Cache(tmp_path), Table(HELD_AS[form](frame).copy(), label="died")
    cache.cohort(source, Window())
    source.path.iloc[3, -1] = 1 - frame["died"][3]
    assert cache.cohort(source, Window()).outcomes["label"][4] == 1 - frame["died"][3]

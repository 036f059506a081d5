"""SPSS, Stata and SAS files give what the same table gives as CSV."""

import os
import shutil
from datetime import date
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

from lacuna.core import limits
from lacuna.core.window import Window
from lacuna.sources.tables.header import read_sheet
from lacuna.sources.tables.table import Table
from lacuna.tasks.label import Label
from tests.awkward import refused
from tests.sources.cases import sampled

nan = np.nan
WRITERS = {
    "sav": pyreadstat.write_sav,
    "zsav": lambda *given, **options: pyreadstat.write_sav(*given, compress=True, **options),
    "por": pyreadstat.write_por,
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
}
PAIN = {0: "No pain", 10: "10 Worst pain", 99: "Don't know"}


def write(suffix, columns, labels=None, **options):
    if labels:
        options["variable_value_labels"] = labels
    WRITERS[suffix](pd.DataFrame(columns), f"t.{suffix}", **options)
    return f"t.{suffix}"


def values(cohort):
    return cohort.descriptors.astype(object).fillna("gap").to_dict("list")


@pytest.fixture
def samples():
    folder = Path(os.environ.get("LACUNA_DATA", ""), "stat-formats")
    if not folder.is_dir():
        pytest.skip("LACUNA_DATA holds no stat-formats")
    return folder


@sampled("suffix", WRITERS, quick=[4])
def test_a_file_gives_what_its_csv_gives(suffix):
    columns = {
        "STAY": [123456789012.0, 7, 8],
        "DAY": [date(2024, 1, 2), date(1950, 3, 4), date(2024, 5, 6)],
        "UREA": [2.667, nan, 0],
        "CODE": ["042", "42", ""],
    }
    pd.DataFrame(columns).to_csv("t.csv", index=False)
    plain, cohort = (
        Table(path=path, id="stay", time="day").load() for path in ("t.csv", write(suffix, columns))
    )
    assert_frame_equal(cohort.descriptors, plain.descriptors)
    assert_frame_equal(cohort.episodes, plain.episodes)


@sampled("suffix", ["sav", "dta"], quick=[1])
def test_labels_name_categories_but_a_partly_labelled_scale_is_numbers(suffix):
    columns = {
        "sex": [1, 2, 2, 1],
        "pain": [0, 4, 10, 99],
        "dose": [1, 2, 3, 1],
        "care": [1, 2, 9, 1],
    }
    labels = {
        "sex": {1: "Male", 2: "2 = Female"},
        "pain": PAIN,
        "dose": {1: "5 mg", 2: "20", 3: "more"},
        "care": {1: "accepted", 2: "refused", 9: "Refused"},
    }
    assert values(Table(path=write(suffix, columns, labels)).load()) == {
        "sex": ["male", "female", "female", "male"],
        "pain": [0, 4, 10, "gap"],
        "dose": ["5 mg", "20", "more", "5 mg"],
        "care": ["accepted", "refused", "gap", "accepted"],
    }


@sampled("suffix", ["sav", "dta"], quick=[1])
@pytest.mark.parametrize(
    ("codes", "labels"),
    [
        ([1, 2, 2, 9], {1: "Yes", 2: "No", 9: "Don't know"}),
        ([0, 1, 1, nan], {0: "Dead", 1: "Alive"}),
        ([2, 1, 1, 3], {1: "1. no", 2: "2. yes", 3: "Not recorded"}),
        ([1, 0, 0, nan], {1: "Event"}),
    ],
)
def test_a_labelled_outcome_goes_by_its_labels(suffix, codes, labels):
    path = write(suffix, {"age": [50, 60, 70, 80], "died": codes}, {"died": labels})
    assert Label().labels(Table(path=path, label="died").load()).tolist() == [1, 0, 0]


def test_a_new_row_is_read_as_in_training_whatever_labels_it_has():
    labels = {"pain": PAIN, "ward": {1: "a", 2: "b"}, "smoker": {1: "smokes"}}
    columns = {"pain": [0, 4, 10], "ward": [1, 2, 1], "smoker": [0, 1, 0]}
    known = Table(path=write("sav", columns, labels)).load().conventions
    new = Table(path=write("sav", {"pain": [10, 0], "ward": [2, 3], "smoker": [1, 1]}, labels))
    assert values(next(new.new_episodes(Window(), known))) == {
        "pain": [10, 0],
        "ward": ["b", "3"],
        "smoker": [1, 1],
    }


def test_a_labelled_code_can_be_listed_as_missing():
    path = write("sav", {"ward": [1, 2, 7]}, {"ward": {1: "a", 2: "b", 7: "lost"}})
    assert values(Table(path=path, missing=[7]).load()) == {"ward": ["a", "b", "gap"]}


def test_spss_missing_values_are_gaps_and_no_unticked_boxes():
    columns = {"sbp": [120, 888, 995], "ward": ["a", "z", "b"], "ticked": [1, 8, nan]}
    ranges = {"sbp": [{"lo": 990, "hi": 999}, 888], "ward": ["z"], "ticked": [8]}
    assert values(Table(path=write("sav", columns, missing_ranges=ranges)).load()) == {
        "sbp": [120, "gap", "gap"],
        "ward": ["a", "gap", "b"],
        "ticked": [1, "gap", 0],
    }


def test_statas_tagged_missing_values_are_gaps():
    columns = {"sbp": [120.0, "a", 90.0], "ticked": [1.0, "b", nan]}
    tags = {"sbp": ["a"], "ticked": ["b"]}
    path = write("dta", columns, {"sbp": {"a": "too ill"}}, missing_user_values=tags)
    assert values(Table(path=path).load()) == {"sbp": [120, "gap", 90], "ticked": [1, "gap", 0]}


def test_statas_single_precision_gains_no_digits():
    pd.DataFrame({"x": np.float32([1.1, 2.667])}).to_stata("t.dta", write_index=False)
    assert values(Table(path="t.dta").load()) == {"x": [1.1, 2.667]}


@sampled(
    ("suffix", "shown", "stored", "text"),
    [
        ("dta", "%tdDD/NN/CCYY", 366, "1961-01-01"),
        ("dta", "%tcDDmonCCYY_HH:MM", 3_600_000, "1960-01-01 01:00:00"),
        ("dta", "%tm", 14, "1961-03-01"),
        ("dta", "%tq", -1, "1959-10-01"),
        ("dta", "%tw", 53, "1961-01-08"),
        ("dta", "%tcHH:MM", 5_400_000, "1.5"),
        ("sav", "MOYR8", 86_400 * 18, "1582-11-01"),
        ("sav", "TIME8", 3600 * 30, "30"),
        ("xpt", "MONYY7.", 31, "1960-02-01"),
        ("xpt", "TIME8.", 5400, "1.5"),
    ],
    quick=[0, 4, 5, 8, 9],
)
def test_a_date_is_no_number_and_a_duration_is_hours(suffix, shown, stored, text):
    path = write(suffix, {"x": [stored, nan], "y": [1, 2]}, variable_format={"x": shown})
    assert read_sheet(path).text("x").tolist() == [text, ""]


@pytest.mark.parametrize("suffix", WRITERS)
def test_the_limits_hold(suffix):
    path = write(suffix, {"A": np.arange(50.0), "B": 1.0})
    for name, limit in [("ROWS", limits.Limit(9, "rows")), ("COLUMNS", limits.Limit(1, "columns"))]:
        with mock.patch.object(limits, name, limit), refused(f"{limit.unit} are over the limit"):
            read_sheet(path)


def test_a_packed_file_is_measured_before_it_is_unpacked():
    path = write("zsav", {"note": ["a" * 200] * 5000})
    with (
        mock.patch.object(limits, "UNPACKED_BYTES", 1000),
        mock.patch.object(limits, "UNPACKED_TIMES", 2),
        mock.patch.object(pyreadstat, "read_sav", wraps=pyreadstat.read_sav) as read,
        refused("expands to more than the limit"),
    ):
        read_sheet(path)
    assert [call.kwargs for call in read.call_args_list] == [{"metadataonly": True}]


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("share", [0, 0.1, 0.61])
def test_a_file_that_is_cut_short_is_refused(suffix, share):
    file = Path(write(suffix, {"A": np.arange(500) / 7, "B": 1.5}))
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with refused(f"t.{suffix} cannot be read"):
        read_sheet(str(file))


def test_a_transport_file_with_two_tables_is_refused():
    file = Path(write("xpt", {"A": [1.0, 2.0]}))
    file.write_bytes(file.read_bytes() + file.read_bytes()[240:])
    with refused("holds several tables"):
        read_sheet(str(file))


@sampled("suffix", ["sav", "zsav", "dta", "sas7bdat", "xpt"], quick=[1])
def test_the_programs_own_files_match_their_csv(samples, suffix):
    cohort = Table(path=str(samples / f"sample.{suffix}"), time="mydate").load()
    plain = pd.read_csv(samples / "sample.csv")
    found = cohort.descriptors.rename(columns=str.lower)
    assert found["mynum"].tolist() == plain["mynum"].tolist()
    assert cohort.episodes["time"].astype("str").tolist()[:4] == plain["mydate"].tolist()[:4]
    hours = pd.to_timedelta(plain["mytime"]).dt.total_seconds() / 3600
    np.testing.assert_allclose(found["mytime"], hours)
    names = {1: "male", 2: "female"} if suffix in ("sav", "zsav", "dta") else {1: 1, 2: 2}
    assert found["mylabl"].tolist() == plain["mylabl"].map(names).tolist()


def test_a_sas_catalog_beside_the_file_gives_its_labels(samples):
    """pyreadstat cannot write a catalog, so its reader is replaced."""
    shutil.copy(samples / "sample.sas7bdat", "t.sas7bdat")
    Path("formats.sas7bcat").touch()
    catalog = SimpleNamespace(value_labels={"$": {letter: letter * 2 for letter in "abcde"}})
    with mock.patch.object(pyreadstat, "read_sas7bcat", return_value=(None, catalog)):
        assert read_sheet("t.sas7bdat").text("mychar").tolist()[:2] == ["aa", "bb"]

"""What is written to a file comes back from its reader, or is refused by name."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pyarrow import parquet as pq

from lacuna.core.errors import LacunaError
from lacuna.sources.meds import Meds
from lacuna.sources.physionet2012 import OUTCOME_HEADER, PhysioNet2012
from lacuna.sources.tables.events import Events
from lacuna.sources.tables.table import Table
from tests.awkward import TOO_LARGE, examples, numbers, refused
from tests.sources.cases import sampled

WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "csv.gz": lambda table, path: table.to_csv(path, index=False, sep=";", decimal=","),
    "tsv": lambda table, path: table.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "parquet": lambda table, path: table.to_parquet(path),
    "xlsx": lambda table, path: table.to_excel(path, index=False),
}
NOON = pd.Timestamp("2020-06-15 12:00")
WORDS = ["red", "a, b", 'a "b"', "é;ü", "two\nlines", None]
cells = st.tuples(numbers | st.just(np.nan), st.sampled_from(WORDS))
# Episode, minute, variable and value. Episode 4 never has a measurement.
records = st.lists(
    st.tuples(st.integers(1, 3), st.integers(0, 2880), st.sampled_from(["hr", "na"]), numbers),
    min_size=1,
    max_size=10,
)
REPEATED = [(1, 30, "hr", 80.0), (1, 30, "hr", 80.0), (1, 30, "hr", 82.0), (2, 0, "na", -1e30)]


def table_of(rows, suffix="csv", **columns):
    table = pd.DataFrame(rows, columns=["x", "word"]).astype({"word": "str"})
    table = table.assign(id=range(1, len(rows) + 1), **columns)
    WRITERS[suffix](table, f"table.{suffix}")
    decimal = "comma" if suffix == "csv.gz" else "point"
    return table.set_index("id"), Table(path=f"table.{suffix}", id="id", decimal=decimal)


def events_of(rows):
    pd.DataFrame({"id": [1, 2, 3, 4]}).to_csv("episodes.csv", index=False)
    pd.DataFrame(rows, columns=["id", "time", "variable", "value"]).to_csv("long.csv", index=False)
    return Events(path="episodes.csv", events_path="long.csv", time_unit="minutes")


def meds_of(rows, label=1.0):
    Path("data").mkdir(exist_ok=True)
    data = pd.DataFrame(rows, columns=["subject_id", "time", "code", "numeric_value"])
    data["time"] = NOON + pd.to_timedelta(data["time"] - 2880, "min")
    data.to_parquet("data/0.parquet")
    labels = {"subject_id": [1, 2, 3, 4], "prediction_time": NOON, "float_value": label}
    pd.DataFrame(labels).to_parquet("labels.parquet")
    return Meds(path=".", labels_path="labels.parquet")


def physionet_of(rows, ids=(1, 2, 3, 4), days=5):
    Path("set-a").mkdir(exist_ok=True)
    for episode in ids:
        lines = [
            f"{minute // 60:02}:{minute % 60:02},{ {'hr': 'HR', 'na': 'Na'}[name] },{value}\n"
            for owner, minute, name, value in rows
            if owner == episode
        ]
        header = f"Time,Parameter,Value\n00:00,RecordID,{episode}\n"
        Path(f"set-a/{episode}.txt").write_text(header + "".join(lines))
    outcomes = [",".join(OUTCOME_HEADER), *(f"{episode},1,1,{days},-1,0" for episode in ids)]
    Path("Outcomes-a.txt").write_text("\n".join(outcomes))
    return PhysioNet2012(path=".", test=[])


def as_records(cohort, first_hour=0):
    assert list(cohort.ids) == [1, 2, 3, 4]
    events = cohort.events[["episode_id", "hour", "variable", "value"]].itertuples(index=False)
    return sorted((i, round((hour - first_hour) * 60, 6), *rest) for i, hour, *rest in events)


@sampled("suffix", WRITERS, quick=[0])
@examples(4)
@given(st.lists(cells, min_size=1, max_size=5))  # of more, the last may be taken for a total
@example([(1.234, "red")])
@example([(1e30, None), (-5e-324, "two\nlines"), (np.nan, None)])
def test_a_table_comes_back(suffix, rows):
    written, source = table_of(rows, suffix, empty=np.nan, constant=7)
    read = source.load().descriptors
    expected = written.dropna(axis="columns", how="all")
    if "x" in expected and expected["x"].dropna().eq(1).all():  # ticks, so a gap is a no
        expected = expected.fillna({"x": 0})
    pd.testing.assert_frame_equal(
        read, expected, check_dtype=False, check_names=False, rtol=1e-15, atol=0
    )


@pytest.mark.exhaustive
@examples(8)
@given(records)
@example(REPEATED)
@example([(1, 0, "hr", 0.0)])
def test_events_come_back(rows):
    assert as_records(events_of(rows).load()) == sorted(rows)


@pytest.mark.exhaustive
@examples(5)
@given(records)
@example(REPEATED)
def test_meds_events_come_back(rows):
    assert as_records(meds_of(rows).load(), first_hour=-48) == sorted(rows)


@examples(8)
@given(records.map(lambda rows: [*rows, *((*row[:3], row[3] % 200) for row in rows)]))
@example(REPEATED)
@example([])
def test_physionet_values_come_back_or_are_counted_as_implausible(rows):
    cohort = physionet_of(rows).load()
    names, ranges = {"hr": "heart_rate", "na": "sodium"}, cohort.conventions.ranges
    known = [(i, minute, names[name], value) for i, minute, name, value in rows if value != -1]
    kept = [row for row in known if ranges[row[2]][0] <= row[3] <= ranges[row[2]][1]]
    assert as_records(cohort) == sorted(kept)
    assert sum(cohort.implausible.values()) == len(known) - len(kept)


@sampled("value", TOO_LARGE, quick=[2])
@sampled("others", [[], [2.5]], quick=[1])
def test_an_infinite_or_absurd_value_is_refused_with_its_place(value, others):
    values = [value, *others]
    for suffix in ("csv", "parquet"):
        with refused("row [12], column 'x'"):
            table_of([(x, "red") for x in values], suffix)[1].load()
    with refused("row 2, column 'value'"):
        events_of([(1, 0, "hr", x) for x in values]).load()
    with refused("row 2, column 'time'"):
        events_of([(1, x, "hr", 80) for x in values]).load()


@sampled("value", TOO_LARGE, quick=[0, 2])
def test_meds_and_physionet_take_no_absurd_value_or_outcome(value):
    rows = [(1, 0, "hr", 80.0), (2, 0, "hr", value)]
    assert as_records(meds_of(rows).load(), -48) == rows[:1]
    with refused("label.*infinite, or beyond the limit"):
        meds_of(rows, label=value).load()
    with refused("line 2: Length_of_stay must be"):
        physionet_of([], days=value).load()
    with refused("line 2: Value must be"):
        physionet_of([], ids=[abs(value)]).load()


@sampled("suffix", ["csv.gz", "parquet", "xlsx"], quick=[0, 1])
@examples(8)
@given(st.floats(0, 0.99))
def test_a_file_that_is_cut_short_is_refused(suffix, share):
    file = Path(table_of([(1.5, "red")], suffix)[1].path)
    content = file.read_bytes()
    file.write_bytes(content[: int(share * len(content))])
    with refused(f"table.{suffix} (cannot be read|is empty)"):
        Table(path=str(file)).load()


@sampled("end", ["\n", "\r\n", " \r"], quick=[1])
def test_blank_lines_in_a_record_are_skipped_but_counted(end):
    source, record = physionet_of([(1, 0, "hr", 80)]), Path("set-a/2.txt")
    lines = [*record.read_text().splitlines(), "", " \t", "00:05,HR,90"]
    record.write_bytes(end.join(lines).encode())
    assert as_records(source.load()) == [(1, 0, "heart_rate", 80), (2, 5, "heart_rate", 90)]
    record.write_bytes(end.join([*lines, "00:06,HR,x"]).encode())
    with refused("2.txt, line 6: Value must be a number"):
        source.load()


def test_an_archive_with_a_password_is_refused():
    source = physionet_of([])
    file = Path(shutil.make_archive("set-a", "zip", "set-a"))
    shutil.rmtree("set-a")
    file.write_bytes(re.sub(b"(?s)(PK\x01\x02....).", b"\\1\x01", file.read_bytes()))  # its flag
    with refused("password required"):
        source.load()


def test_parquet_with_damaged_metadata_is_refused():
    pq.write_table(pa.table({"x": [1]}, metadata={"pandas": "{"}), "table.parquet")
    with refused("table.parquet cannot be read"):
        Table(path="table.parquet").load()


def test_tiny_values_are_not_taken_for_a_total():
    values = [1e-10, 2e-10, 3e-10, 2e-10, 1e-10, 4e-10]
    _, source = table_of([(value, "red") for value in values])
    assert source.load().descriptors["x"].tolist() == values


PIECES = [*',;\t"\n\r -.<e', "1", "25", "1,5", "é", "yes", "inf", "2020-01-31", " 10:30", "1e999"]


@sampled("name", ["table.csv", "long.csv", "set-a/1.txt", "Outcomes-a.txt"], quick=[1])
@examples(8)
@given(st.lists(st.tuples(st.integers(0, 80), st.integers(0, 9), st.sampled_from(PIECES))))
@example([])
def test_a_damaged_file_is_read_or_refused_in_one_line(name, edits):
    sources = {
        "table.csv": lambda: table_of([(1.5, "red"), (2, "a, b"), (np.nan, None)])[1],
        "long.csv": lambda: events_of(REPEATED),
    }
    source = sources.get(name, lambda: physionet_of(REPEATED))()
    text = Path(name).read_text()
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
    Path(name).write_text(text, "utf-8")
    try:
        cohort, complaint = source.load(), ""
    except LacunaError as error:
        cohort, complaint = None, str(error)
    assert cohort or (edits and len(complaint.splitlines()) == 1)
    if cohort:
        assert np.isfinite(cohort.events[["hour", "value"]]).all(axis=None)
        assert not np.isinf(cohort.descriptors.select_dtypes("number").to_numpy(float)).any()

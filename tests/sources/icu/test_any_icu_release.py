"""What is written to an ICU database's tables comes back, or is refused by name."""

import gzip
from hashlib import sha256
from pathlib import Path
from tempfile import mkdtemp
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from lacuna.core import limits
from lacuna.core.conventions import Conventions
from lacuna.core.window import Window
from lacuna.pipeline.state import fingerprint
from lacuna.sources.icu.eicu import Eicu
from lacuna.sources.icu.mimic3 import Mimic3
from lacuna.sources.icu.mimic4 import Mimic4
from tests import icu_fixtures
from tests.awkward import examples, refused, seeds
from tests.icu_fixtures import FORMS, column, found, write
from tests.sources.cases import sampled

READERS = {"mimic3": Mimic3, "mimic4": Mimic4, "eicu": Eicu}
STAYS = {"mimic3": "ICUSTAYS", "mimic4": "icu/icustays", "eicu": "patient"}
CHART = {"mimic3": "CHARTEVENTS", "mimic4": "icu/chartevents", "eicu": "nurseCharting"}
# Stay, hour and heart rate. Stays 1 and 3 die, and stay 4 never has a measurement.
pulses = st.lists(
    st.tuples(
        st.integers(1, 3),
        st.sampled_from([-1, 0, 0.5, 48, 48.5]),
        st.sampled_from([80, 80.5, -5, 1e300, np.inf, -np.inf, np.nan]),
    ),
    max_size=8,
)
ONE = [(1, 1, 80)]


def tables_of(name, rows=ONE, stays=(1, 2, 3, 4)):
    stay, hour, value = ([str(row[place]) for row in rows] for place in range(3))
    died = [number % 2 for number in stays]
    if name == "eicu":
        status = [["Alive", "Expired"][each] for each in died]
        minute = [float(each) * 60 for each in hour]
        nurse = {"stay": stay, "minute": minute, "name": "Heart Rate", "value": value}
        return icu_fixtures.eicu(
            {"stay": stays, "hospitaldischargestatus": status}, monitor="stay", nurse=nurse
        )
    chart = {"stay": stay, "charttime": hour, "value": value}
    return getattr(icu_fixtures, name)({"stay": stays, "hospital_expire_flag": died}, chart)


def source_of(name, tables, form="csv"):
    return READERS[name](path=write(Path(mkdtemp(dir=".")), tables, form))


def shuffled(tables, seed):
    return {name: rows.sample(frac=1, random_state=seed) for name, rows in tables.items()}


def with_cells(tables, **cells):
    """In the first row of each table that has such a column."""
    tables = {name: rows.copy() for name, rows in tables.items()}
    for rows in tables.values():
        for name in {*cells} & {*rows}:
            rows.loc[rows.index[:1], name] = cells[name]
    return tables


@sampled("name", READERS, quick=[0])
@examples(2)
@given(pulses, st.sampled_from(FORMS), seeds)
@example([(1, 0, 80), (1, 0, 80), (1, 0, 80.5), (2, 48, 80), (3, 0, np.inf)], "parquet", 0)
@example([(1, 0, np.nan)], "csv", 0)
@example([], "csv", 0)
def test_values_come_back_in_any_order_or_are_counted_as_implausible(name, rows, form, seed):
    source = source_of(name, shuffled(tables_of(name, rows), seed), form)
    inside = [row for row in rows if 0 <= row[1] <= 48]
    kept = sorted({row for row in inside if 0 < row[2] < 100})
    if not kept:
        with refused("none of the 4 episodes passes the rule 'with a measurement by then'"):
            source.load()
        return
    cohort = source.load()
    assert column(cohort.outcomes, "died_in_hospital") == {stay: stay % 2 for stay, *_ in kept}
    assert [(i, hour, x) for i in cohort.ids for hour, _, x in found(cohort, i)] == kept
    assert sum(cohort.implausible.values()) == sum(row not in kept for row in inside)


@sampled("name", READERS, quick=[2])
def test_one_new_patient_needs_no_measurement_and_has_every_variable(name):
    cohorts = [
        next(source_of(name, tables_of(name, rows, [1])).new_episodes(Window(), Conventions()))
        for rows in ([], ONE)
    ]
    assert [found(cohort) for cohort in cohorts] == [[], [(1, "heart_rate", 80)]]
    assert cohorts[0].variables.equals(cohorts[1].variables)


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", READERS)
def test_parquet_may_type_an_empty_column_of_text_as_numbers(name):
    texts = """gender ethnicity race dbsource first_careunit last_careunit unittype unitstaytype
        admission_type admission_location unitadmitsource apacheadmissiondx anchor_year_group"""
    tables = with_cells(tables_of(name, stays=[1]), **dict.fromkeys(texts.split(), ""))
    as_text, typed = (
        next(source_of(name, tables, form).new_episodes(Window(), Conventions()))
        for form in ("csv", "parquet")
    )
    assert fingerprint(typed) == fingerprint(as_text)


@sampled(("name", "form"), [*zip(READERS, FORMS, strict=True)], quick=[2])
def test_a_database_without_stays_is_refused(name, form):
    with refused(f"(?i){Path(STAYS[name]).name}.* has no stays"):
        source_of(name, {table: rows[:0] for table, rows in tables_of(name).items()}, form).load()


@pytest.mark.exhaustive
@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_an_item_that_was_saved_as_a_decimal_is_found(form):
    source = source_of("mimic4", with_cells(tables_of("mimic4"), itemid="220045.0"), form)
    assert found(source.load()) == [(1, "heart_rate", 80)]


@pytest.mark.exhaustive
def test_ties_in_time_do_not_let_the_order_of_rows_decide():
    tables = icu_fixtures.mimic3(
        "stay | subject_id | intime \n 1 | 7 | 0 \n 2 | 7 | 0 \n 3 | 7 | 0",
        notes="storetime \n 2 \n 3 \n 4",
    )
    backwards = {name: rows[::-1] for name, rows in tables.items()}
    assert len({fingerprint(source_of("mimic3", each).load()) for each in (tables, backwards)}) == 1


@sampled(
    ("name", "cells", "message"),
    [
        ("mimic3", {"icustay_id": ""}, "a row without the stay's id"),
        ("eicu", {"uniquepid": ""}, "a row without the patient's id"),
        ("mimic4", {"intime": ""}, "a row without its intime"),
        ("eicu", {"hospitaldischargestatus": "Dead"}, "must be Alive, Expired or empty"),
        ("mimic4", {"hadm_id": ""}, "one row for the admission_id"),
        ("mimic4", {"stay_id": "2"}, "episode 2 appears twice"),
        ("mimic4", {"hospital_expire_flag": "2"}, "hospital_expire_flag must be 0, 1 or"),
        ("mimic3", {"hospital_expire_flag": "inf"}, "died_in_hospital.* infinite"),
        ("mimic3", {"outtime": "infinity"}, "outtime.* infinite"),
        ("mimic3", {"dob": "-infinity"}, "dob.* infinite"),
        ("mimic4", {"anchor_age": "inf"}, "anchor_age.* infinite"),
        ("eicu", {"hospitaldischargeoffset": "inf"}, "days_to_discharge.* infinite"),
        ("eicu", {"unitdischargeoffset": "1e300"}, "observed_hours.* infinite"),
    ],
    quick=[1, 2, 3, 6, 7, 8],
)
def test_a_stay_that_cannot_be_is_refused(name, cells, message):
    with refused(message):
        source_of(name, with_cells(tables_of(name), **cells)).load()


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", READERS)
def test_a_row_at_an_infinite_time_is_outside_the_window(name):
    tables = tables_of(name, [(1, 2, 70), (1, 3, 70), *ONE])
    time = "nursingchartoffset" if name == "eicu" else "charttime"
    tables[CHART[name]].loc[[0, 1], time] = ["infinity", "-infinity"]
    assert found(source_of(name, tables).load()) == [(1, "heart_rate", 80)]


@examples(2)
@given(st.sampled_from([*READERS]), st.booleans(), st.floats(0, 1), st.booleans())
@example("mimic3", False, 1.0, False)
@example("eicu", True, 1.0, True)
def test_a_table_that_is_cut_within_a_line_is_refused(name, of_stays, share, zipped_later):
    source = source_of(name, tables_of(name))
    file = Path(source.path, f"{(STAYS if of_stays else CHART)[name]}.csv")
    content = file.read_bytes()
    file.write_bytes(content := content[: int(share * len(content))].rstrip(b"\n"))
    if zipped_later:
        file.rename(f"{file}.gz").write_bytes(gzip.compress(content))
    with refused(f"{file.name}(.gz)? seems cut off"):
        source.load()


@sampled("witness", ["SHA256SUMS.txt", "icu/chartevents.csv.gz"], quick=[1])
def test_a_table_that_is_cut_after_a_line_is_refused_if_another_file_shows_it(witness):
    source = source_of("mimic4", tables_of("mimic4", [*ONE, (2, 1, 80)]))
    file = Path(source.path, "icu/chartevents.csv")
    whole = file.read_bytes()
    listed = f"{sha256(whole).hexdigest()} icu/chartevents.csv\r\n".encode()
    Path(source.path, witness).write_bytes(listed if "SUMS" in witness else gzip.compress(whole))
    assert len(source.load()) == 2
    file.write_bytes(b"".join(whole.splitlines(keepends=True)[:-1]))
    with refused(f"chartevents.csv is .*{Path(witness).name}"):
        source.load()


def test_notes_that_are_cut_at_a_line_end_within_a_note_are_refused():
    source = source_of("mimic3", icu_fixtures.mimic3(notes={"text": ["Calm.\nAsleep."]}))
    file = Path(source.path, "NOTEEVENTS.csv")
    file.write_text(file.read_text().partition("Asleep")[0])
    with refused("NOTEEVENTS.csv cannot be read"):
        source.load()


@sampled(
    ("limit", "most", "message"),
    [
        ("WHOLE_TABLE", 3, "ICUSTAYS.csv: 4 rows are over the limit of 3"),
        ("ROWS", 4, "CHARTEVENTS.csv: 5 rows are over the limit of 4"),
        ("FILE_BYTES", 2000, "NOTEEVENTS.csv: .* bytes are over the limit of 2,000"),
        ("COLUMNS", 5, "ICUSTAYS.csv: .* columns are over the limit of 5"),
        ("ROW_BYTES", 20, "the header of .*ICUSTAYS.csv: 21 bytes are over the limit of 20"),
        ("ROW_BYTES", 2000, "NOTEEVENTS.csv cannot be read: .*line size of 2000 bytes"),
    ],
    quick=[0, 2, 3, 4],
)
def test_a_database_past_a_limit_is_refused(limit, most, message):
    """The limits are lowered, since a billion rows would take minutes to make."""
    tables = icu_fixtures.mimic3(
        {"stay": [1, 2, 3, 4]}, {"charttime": range(5)}, notes={"text": ["word " * 600]}
    )
    lowered = limits.Limit(most, getattr(limits, limit).unit)
    with mock.patch.object(limits, limit, lowered), refused(message):
        source_of("mimic3", tables).load()


@pytest.mark.exhaustive
def test_row_numbers_and_a_byte_order_mark_make_no_difference():
    source = source_of("mimic4", tables_of("mimic4"))
    before, (first, *others) = fingerprint(source.load()), source.files()
    first.write_text(first.read_text(), "utf-8-sig", newline="\r\n")
    for file in others:
        pd.read_csv(file, dtype="str").to_csv(file)
    assert fingerprint(source.load()) == before

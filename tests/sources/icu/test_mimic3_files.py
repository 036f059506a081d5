"""The ways in which MIMIC-III's files come, and the ways in which they break."""

import gzip
import zlib
from hashlib import sha256

import pandas as pd
import pytest

from lacuna.core import limits
from lacuna.core.errors import LacunaError
from lacuna.pipeline.state import fingerprint
from lacuna.sources.icu import release
from lacuna.sources.icu.mimic3 import Mimic3
from tests.icu_fixtures import FORMS, found, mimic3, write
from tests.sources.cases import sampled

NOTES = [
    'Seen on rounds,\n\nsaid "better".\n7,201,2150-03-10,"not a row"\n',
    "Plan:\r\n wean O2 \\",
    'Height 5\\" over, c\\o pain\\n',
]
TABLES = mimic3(
    stays="""
        stay | dob        | diagnosis    | codes     | hospital_expire_flag | deathtime
        1    | 1850-03-09 | FEVER, COUGH | 4280      | 1                    | 240
        2    |            | S\\P FALL\\  | V103 4280 | 0                    |
    """,
    chart="""
        stay | hadm_id | charttime | storetime | itemid | value | error
        1    |         | 1         | 2         | 211    | 80    |
        -    | 201     | 2         |           | 220739 | None  | 0
        2    |         | 3         |           | 211    | 90    |
        2    | -       | 4         |           | 211    | 91    | 1
    """,
    labs="hadm_id | itemid | value \n 201 | 50912 | 1.5 \n - | 50912 | 2",
    notes={"charttime": [1, 2, "-"], "text": NOTES},
)


def test_each_form_of_the_files_gives_the_same_cohort_wherever_they_lie(tmp_path):
    cohorts = [
        Mimic3(path=write(tmp_path / f"Jo's [1.4] *{form}=1", TABLES, form), diagnoses=[428]).load()
        for form in FORMS
    ]
    assert found(cohorts[0]) == [(1, "creatinine", 1.5), (1, "heart_rate", 80), (2, "gcs_eye", 1)]
    assert cohorts[0].notes["text"].tolist() == NOTES
    assert cohorts[0].descriptors["diagnosis"].tolist() == ["fever, cough", "s\\p fall\\"]
    assert len({*map(fingerprint, cohorts)}) == 1


@pytest.mark.exhaustive
def test_the_first_quoted_comma_may_come_very_late(tmp_path):
    file = tmp_path / "CHARTEVENTS.csv"
    write(tmp_path, mimic3(chart="itemid | value \n 1 | Clear \n 2 | a, b \n 211 | 80"), "csv")
    header, plain, *others = file.read_text().splitlines(keepends=True)
    file.write_text("".join([header, plain * 120_000, *others]))
    assert found(Mimic3(path=str(tmp_path)).load()) == [(1, "heart_rate", 80)]


@sampled("form", ["csv", "quoted csv.gz"], quick=[0])
@sampled("like_a_row", ["by its commas", "in every cell"], quick=[1])
@sampled(
    ("name", "column"),
    [("NOTEEVENTS", "text"), ("CHARTEVENTS", "comments"), ("ADMISSIONS", "diagnosis")],
    quick=[0],
)
def test_a_line_inside_a_quoted_text_is_never_a_row(
    tmp_path, monkeypatch, name, column, like_a_row, form
):
    """With small buffers, many begin inside a text, as they do in a file of gigabytes."""
    monkeypatch.setattr(release, "BUFFER_BYTES", 20_000)
    monkeypatch.setattr(limits, "ROW_BYTES", limits.Limit(10_000, "bytes"))
    stays = range(1, 41)
    tables = mimic3({"stay": stays}, notes={"stay": stays})
    rows = tables[name].assign(**{column: ""})
    cells = rows.iloc[0] if like_a_row == "in every cell" else ["htn"] * rows.shape[1]
    text = "\n".join([",".join(cells), "no distress"] * (8_000 // (len(",".join(cells)) + 13)))
    tables[name] = rows.assign(**{column: text})
    cohort = Mimic3(path=write(tmp_path, tables, form)).load()
    assert cohort.events["episode_id"].tolist() == cohort.notes["episode_id"].tolist() == [*stays]
    assert set(cohort.notes["text"]) == {text if name == "NOTEEVENTS" else "Calm."}


def refusal(folder):
    with pytest.raises(LacunaError) as refused:
        Mimic3(path=str(folder)).load()
    assert "\n" not in str(refused.value)
    return str(refused.value)


@sampled("cut", ["within a row", "after a whole row"], quick=[1])
def test_a_download_that_broke_off_is_refused(tmp_path, cut):
    write(tmp_path, TABLES)
    file = tmp_path / "CHARTEVENTS.csv.gz"
    header, rows = gzip.decompress(file.read_bytes()).split(b"\n", 1)
    content = header + b"\n" + rows * 5_000  # more than is read to find the header
    unfinished = zlib.compressobj(wbits=31)
    start = unfinished.compress(content[:-20] if cut == "within a row" else content)
    file.write_bytes(start + unfinished.flush(zlib.Z_SYNC_FLUSH))
    assert "CHARTEVENTS.csv.gz" in refusal(tmp_path)


@sampled("with_sums", [False, True], quick=[1])
def test_a_changed_digit_that_only_the_checksum_shows_is_refused(tmp_path, with_sums):
    write(tmp_path, TABLES)
    file = tmp_path / "CHARTEVENTS.csv.gz"
    header, rows = gzip.decompress(file.read_bytes()).split(b"\n", 1)
    file.write_bytes(stored := gzip.compress(header + b"\n" + rows * 5_000, compresslevel=0))
    if with_sums:
        (tmp_path / "SHA256SUMS.txt").write_text(f"{sha256(stored).hexdigest()} {file.name}\n")
    assert len(Mimic3(path=str(tmp_path)).load()) == 2
    file.write_bytes(stored.replace(b"2150-03-10", b"2150-03-11", 1))
    assert "CHARTEVENTS.csv.gz is damaged" in refusal(tmp_path)
    if with_sums:
        file.write_bytes(gzip.compress(header + b"\n" + rows))
        assert "CHARTEVENTS.csv.gz is cut off or changed" in refusal(tmp_path)


@pytest.mark.parametrize("content", [b"", b"<html>403 Forbidden</html>"])
def test_a_download_that_failed_is_refused(tmp_path, content):
    write(tmp_path, TABLES)
    (tmp_path / "ICUSTAYS.csv.gz").write_bytes(content)
    assert "ICUSTAYS.csv.gz" in refusal(tmp_path)


@pytest.mark.exhaustive
def test_a_table_with_only_its_header_gets_a_notice(tmp_path):
    write(tmp_path, TABLES)
    assert not [each for each in Mimic3(path=str(tmp_path)).load().notices if "chartevents" in each]
    file = tmp_path / "CHARTEVENTS.csv.gz"
    file.write_bytes(gzip.compress(gzip.decompress(file.read_bytes()).splitlines(True)[0]))
    notices = Mimic3(path=str(tmp_path)).load().notices
    assert "These stays have no measurement in chartevents." in notices


@pytest.mark.exhaustive
@pytest.mark.parametrize("space", [" ", "\u00a0"])
def test_a_space_after_a_units_name_is_no_change_of_unit(tmp_path, space):
    write(tmp_path, TABLES)
    stays = pd.read_csv(file := tmp_path / "ICUSTAYS.csv.gz", dtype=str).rename(columns=str.lower)
    stays.assign(first_careunit=stays["first_careunit"] + space).to_csv(file, index=False)
    assert Mimic3(path=str(tmp_path)).load().ids.tolist() == [1, 2]


def test_a_missing_table_is_named_and_needed_only_if_used(tmp_path):
    unused = ("NOTEEVENTS", "DIAGNOSES_ICD", "LABEVENTS")
    write(tmp_path, {name: rows for name, rows in TABLES.items() if name not in unused})
    assert "labevents.csv.gz" in refusal(tmp_path).lower()
    assert len(Mimic3(path=str(tmp_path), notes=False, variables=["heart_rate"]).load()) == 2


@pytest.mark.parametrize(
    ("name", "missing"), [("ADMISSIONS", "hospital_expire_flag"), ("CHARTEVENTS", "storetime")]
)
def test_a_missing_column_is_named(tmp_path, name, missing):
    write(tmp_path, TABLES | {name: TABLES[name].drop(columns=missing)})
    message = refusal(tmp_path)
    assert f"{name}.csv.gz" in message
    assert missing in message


def test_dates_that_a_spreadsheet_rewrote_are_refused(tmp_path):
    write(tmp_path, TABLES | {"ICUSTAYS": TABLES["ICUSTAYS"].assign(intime="10/03/50 08:00")})
    assert "ICUSTAYS.csv.gz" in refusal(tmp_path)


@pytest.mark.parametrize("copies", [0, 2])
def test_each_stay_must_have_one_admission(tmp_path, copies):
    admissions = TABLES["ADMISSIONS"]
    write(
        tmp_path, TABLES | {"ADMISSIONS": pd.concat([admissions[:1], *[admissions[1:]] * copies])}
    )
    assert "admissions must have one row for the admission_id 202" in refusal(tmp_path)

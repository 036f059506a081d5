"""MIMIC-III's cohort, outcomes and notes, on made-up tables in the full release's form."""

import pytest

from lacuna import api
from lacuna.core.errors import LacunaError
from lacuna.sources.icu.mimic3 import Mimic3
from lacuna.tasks.discharge import Discharge
from lacuna.tasks.length_of_stay import LengthOfStay
from lacuna.tasks.mortality import Mortality
from tests.icu_fixtures import column, mimic3, table, write
from tests.sources.cases import sampled

RULES = """
    stay | hadm_id | subject_id | last_careunit | last_wardid | dob        | outtime | why
    1    |         |            |               |             |            | 48      |
    2    |         |            | SICU          |             |            |         | moved
    3    |         |            |               | 8           |            |         | moved
    4    | 204     | 104        |               |             |            |         | two stays
    5    | 204     | 104        |               |             |            |         | two stays
    6    | 206     | 106        | SICU          |             |            |         | moved
    7    | 206     | 106        |               |             |            |         |
    8    |         |            |               |             | 2132-03-11 |         | aged 17
    9    |         |            |               |             | 2132-03-10 |         |
    10   |         |            |               |             | 1850-03-09 |         |
    11   |         |            |               |             |            | 47.75   | short
    12   |         |            |               |             |            | -       | no end
    13   |         |            |               |             |            |         | unmeasured
"""
FILTERS = """
    stay | subject_id | dob        | first_careunit | codes
    1    | 101        | 2110-01-01 | MICU           | 0389 4280
    2    | 101        | 2110-01-01 | CCU            | 42823
    3    | 103        | 2084-03-11 | CSRU           | 3890 V4281
    4    | 104        | 2084-03-10 | TSICU          | 40291
    5    | 105        | 1850-01-01 | SICU           | 40290 25001
"""
DESTINATIONS = {
    "home": ["HOME", "LEFT AGAINST MEDICAL ADVI"],
    "home with care": ["HOME HEALTH CARE", "HOME WITH HOME IV PROVIDR"],
    "nursing facility": ["SNF", "SNF-MEDICAID ONLY CERTIF", "ICF"],
    "rehabilitation": ["REHAB/DISTINCT PART HOSP"],
    "other hospital": [
        "LONG TERM CARE HOSPITAL", "SHORT TERM HOSPITAL", "DISC-TRAN CANCER/CHLDRN H",
        "DISCH-TRAN TO PSYCH HOSP", "DISC-TRAN TO FEDERAL HC", "OTHER FACILITY",
    ],
    "died or hospice": ["DEAD/EXPIRED", "HOSPICE-HOME", "HOSPICE-MEDICAL FACILITY"],
}  # fmt: skip
NOTE_TYPES = {
    "nursing": ["Nursing", "Nursing/other"],
    "radiology": ["Radiology"],
    "respiratory": ["Respiratory "],
    "ecg": ["ECG"],
    "echo": ["Echo"],
    "other": [
        "Physician ", "General", "Nutrition", "Rehab Services", "Social Work", "Case Management ",
        "Pharmacy", "Consult",
    ],
}  # fmt: skip


def load(folder, settings=None, **tables):
    return Mimic3(path=write(folder, mimic3(**tables)), **settings or {}).load()


def test_the_benchmarks_rules_apply_in_order(tmp_path):
    chart = {"stay": range(1, 14), "charttime": [1] * 12 + [49]}
    path = write(tmp_path, mimic3(RULES, chart))
    cohort = Mimic3(path=path).load()
    assert cohort.patients.to_dict() == {1: 101, 7: 106, 9: 109, 10: 110}
    assert list(cohort.attrition.values()) == [13, 10, 8, 7, 5, 5, 4]
    ages = cohort.descriptors["age"].round(1).to_dict()
    assert ages == {1: 60.2, 7: 60.2, 9: 18, 10: 91.4}
    relaxed = Mimic3(path=path, no_transfers=False, one_stay=False, min_age=0).load()
    assert relaxed.ids.tolist() == list(range(1, 11))


@pytest.fixture(scope="module")
def five_stays(tmp_path_factory):
    return write(tmp_path_factory.mktemp("mimic3"), mimic3(FILTERS))


@sampled(
    ("settings", "stays"),
    [
        ({"min_age": 66}, [4, 5]),
        ({"max_age": 65}, [1, 2, 3]),
        ({"units": ["surgical", "CCU"]}, [2, 4, 5]),
        ({"diagnoses": ["heart_failure"]}, [1, 2, 4]),
        ({"diagnoses": ["038", "V42.81", 250]}, [1, 3, 5]),
    ],
    ids=str,
    quick=[2],
)
def test_filters(five_stays, settings, stays):
    assert Mimic3(path=five_stays, notes=False, **settings).load().ids.tolist() == stays


@pytest.mark.exhaustive
def test_codes_typed_on_the_command_line_never_lose_their_zeros(five_stays):
    def stays(codes):
        settings = ["dataset=mimic3", f"dataset.path={five_stays}", f"dataset.diagnoses={codes}"]
        return api.configure(settings).source.load().ids.tolist()

    assert stays("[038]") == [1]
    with pytest.raises(LacunaError, match="diagnoses"):
        stays("[250.00]")  # as the number 250.0, it would include 250.01


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"units": ["burns"]}, "units: 'burns' is not one of .*'medical'"),
        ({"diagnoses": ["sepsis"]}, "'sepsis' is neither an ICD code nor one of: heart_failure"),
        ({"min_age": 100}, "none of the 5 episodes passes the rule 'aged 100 or more'"),
        ({"variables": ["pulse"]}, "'pulse' is not one of .*heart_rate"),
        ({"descriptors": ["discharge_destination"]}, "'discharge_destination' is not one of"),
        ({"known_when": "written"}, "known_when"),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else "",
)
def test_a_faulty_setting_is_refused(five_stays, settings, message):
    with pytest.raises(LacunaError, match=message):
        Mimic3(path=five_stays, **settings).load()


def test_the_benchmarks_split_file_holds_out_whole_patients(five_stays, tmp_path):
    source = Mimic3(path=five_stays, split_path="testset.csv", notes=False)
    (tmp_path / "testset.csv").write_text("101,1\n103,0\n104,1\n999,1\n")
    cohort = source.load()
    assert column(cohort.episodes, "held_out") == {1: True, 2: True, 3: False, 4: True, 5: False}
    assert "not in the split file" in cohort.notices[-1]
    (tmp_path / "testset.csv").write_text("101,1\n103,2\n")
    with pytest.raises(LacunaError, match=r"testset.csv, row 2.*must be 1 for test"):
        source.load()


def test_outcomes_go_by_the_hospitals_flag_and_count_from_icu_admission(tmp_path):
    stays = """
        stay | hospital_expire_flag | deathtime | dod        | admittime | dischtime | why
        1    | 0                    |           | 2151-01-01 |           | 240       | died later
        2    | 1                    | 120       | 2150-03-15 |           | 120       |
        3    | 1                    | 100       | 2150-03-15 |           | 96        | timed late
        4    | 0                    |           | 2150-03-13 |           | 72        | died at home
        5    | 1                    | -6        | 2150-03-10 | -1        | -6        | organ donor
    """
    cohort = Mimic3(path=write(tmp_path, mimic3(stays)), in_hospital=False).load()
    assert Mortality().labels(cohort).to_dict() == {1: 0, 2: 1, 3: 1, 4: 0, 5: 1}
    assert LengthOfStay().labels(cohort).to_dict() == {1: 10, 2: 5, 3: 4, 4: 3}


def test_admission_fields_are_predictors_and_nothing_from_discharge_is(tmp_path):
    stays = """
        stay | gender | ethnicity             | marital_status | admission_location   | diagnosis
        1    | M      | ASIAN - THAI          | WIDOWED        | EMERGENCY ROOM ADMIT | FALL, "MI"
        2    | F      | UNKNOWN/NOT SPECIFIED | -              | PACU                 | -
    """
    known = Mortality().observed(load(tmp_path, stays=stays))
    assert known.descriptors.drop(columns="age").fillna("").to_dict("list") == {
        "sex": ["male", "female"],
        "ethnicity": ["asian", ""],
        "insurance": ["medicare", "medicare"],
        "marital_status": ["widowed", ""],
        "icu_type": ["medical", "medical"],
        "admission_type": ["urgent", "urgent"],
        "admission_location": ["emergency room", "pacu"],
        "diagnosis": ['fall, "mi"', ""],
    }
    texts = ['urgent emergency room admit fall, "mi"', "urgent pacu"]
    assert known.episodes["admission_text"].tolist() == texts


def test_each_discharge_location_and_note_category_has_its_group(tmp_path):
    places, types = (
        {text: group for group, texts in groups.items() for text in texts}
        for groups in (DESTINATIONS, NOTE_TYPES)
    )
    stays = {"stay": range(1, len(places) + 1), "discharge_location": list(places)}
    categories = [*types, "Discharge summary"]
    cohort = load(tmp_path, stays=stays, notes={"category": categories, "text": categories})
    assert Discharge().labels(cohort).tolist() == list(places.values())
    assert dict(cohort.notes[["text", "type"]].to_numpy()) == types


def test_a_note_is_known_once_written_and_stored_or_once_its_day_has_ended(tmp_path):
    notes = table("""
        text         | chartdate  | charttime | storetime | iserror | hadm_id
        timed        | 2150-03-10 | 2         | 3         |         |
        withdrawn    | 2150-03-10 | 2         | 3         | 1       |
        outpatient   | 2150-03-10 | 2         | 3         |         | -
        first day    | 2150-03-10 | -         |           |         |
        second day   | 2150-03-11 | -         |           |         |
        third day    | 2150-03-12 | -         |           |         |
        stored late  | 2150-03-12 | 47        | 49        |         |
        written late | 2150-03-12 | 48.25     | 48.25     |         |
    """)
    path = write(tmp_path, mimic3(notes=notes))
    stored, charted = (Mimic3(path=path, known_when=w).load() for w in ("stored", "charted"))

    def hours(cohort, hour=48):
        return dict(Mortality(hour).observed(cohort).notes[["text", "hour"]].to_numpy())

    assert hours(stored) == {"timed": 2, "first day": 16, "second day": 40}
    assert hours(charted) == hours(stored) | {"stored late": 47}
    assert (hours(stored, 2.5), hours(charted, 2.5)) == ({}, {"timed": 2})


@pytest.fixture(scope="module")
def regrouped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mimic3")
    (folder / "groups.csv").write_text(
        "field,text,group\n"
        "discharge_destination,HOSPICE*,hospice\n"
        "discharge_destination,DEAD/EXPIRED,dead\n"
        "discharge_destination,LEFT AGAINST*,\n"
        "icd_code,038*,sepsis\n"
        "note_type,Physician,doctor\n"
        "note_type,Discharge summary,doctor\n"
    )
    stays = """
        stay | discharge_location        | hospital_expire_flag | codes
        1    | HOSPICE-HOME              | 0                    | 0389
        2    | LEFT AGAINST MEDICAL ADVI | 0                    | 03811
        3    | SNF                       | 0                    | 0380
        4    | DEAD/EXPIRED              | 1                    | 0380
        5    | HOME                      | 0                    | 4280
    """
    settings = {"groupings_path": str(folder / "groups.csv"), "diagnoses": ["sepsis"]}
    notes = {"category": ["Physician ", "Discharge summary"], "text": ["round", "summary"]}
    return load(folder, settings, stays=stays, notes=notes)


def test_a_users_groupings_come_first_but_cannot_admit_discharge_summaries(regrouped):
    assert regrouped.ids.tolist() == [1, 2, 3, 4]
    assert Discharge().labels(regrouped).loc[:3].to_dict() == {1: "hospice", 3: "nursing facility"}
    assert regrouped.notes[["type", "text"]].to_numpy().tolist() == [["doctor", "round"]]


def test_a_user_can_regroup_the_publishers_word_for_death(regrouped):
    assert Discharge().labels(regrouped)[4] == "dead"

"""Two sources meet only in descriptors that mean the same in both."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from lacuna.core.conventions import Conventions
from lacuna.protocols.external import joined
from lacuna.sources.descriptors import in_known_levels
from lacuna.sources.icu.eicu import Eicu
from lacuna.sources.icu.mimic3 import Mimic3
from lacuna.sources.icu.mimic4 import Mimic4
from tests.icu_fixtures import eicu, mimic3, mimic4, write

THIRD = """
    stay | insurance | admission_type
    1    | Private   | EMERGENCY
    2    | Self Pay  | URGENT
    3    | Medicare  | ELECTIVE
"""
FOURTH = """
    stay | insurance | admission_type
    1    | Other     | OBSERVATION ADMIT
    2    | Other     | URGENT
    3    | Medicare  | SURGICAL SAME DAY ADMISSION
"""


def test_eicus_fields_about_the_unit_are_not_mimics_about_the_hospital(tmp_path):
    mimic = Mimic3(path=write(tmp_path / "a", mimic3())).load()
    other = Eicu(path=write(tmp_path / "b", eicu())).load()
    for sides in [(mimic, other), (other, mimic)]:
        assert {*joined(*sides).descriptors} == {"age", "sex", "ethnicity", "icu_type"}


@pytest.mark.exhaustive
def test_settings_may_call_eicus_fields_by_their_former_names(tmp_path):
    Path("groups.csv").write_text("field,text,group\nadmission_location,Floor,ward\n")
    stays = {"stay": [1, 2], "unitadmitsource": ["Floor", "Emergency Department"]}
    settings = {"descriptors": ["admission_location"], "groupings_path": "groups.csv"}
    cohort = Eicu(path=write(tmp_path / "a", eicu(stays)), **settings).load()
    assert cohort.descriptors.to_dict("list") == {"unit_admit_source": ["ward", "emergency room"]}


def test_two_releases_of_mimic_meet_in_the_levels_that_both_tell_apart(tmp_path):
    third = Mimic3(path=write(tmp_path / "a", mimic3(THIRD))).load()
    fourth = Mimic4(path=write(tmp_path / "b", mimic4(FOURTH))).load()
    both = joined(third, fourth).descriptors
    assert both["insurance"].tolist() == ["other", "other", "medicare"] * 2
    assert both["admission_type"].tolist() == ["emergency", "emergency", "elective"] * 2
    users_own = [replace(side, conventions=Conventions()) for side in (third, fourth)]
    assert joined(*users_own).descriptors["insurance"].iloc[0] == "private"


def test_a_level_is_broadened_only_if_the_model_knows_no_better():
    given = pd.DataFrame({"insurance": ["private", "self pay", "other"]})
    for known, expected in {
        ("medicare", "other"): ["other", "other", "other"],
        ("private", "other"): ["private", "other", "other"],
        ("medicare", "private"): ["private", "self pay", "other"],
    }.items():
        assert in_known_levels(given, {"insurance": known})["insurance"].tolist() == expected


@pytest.mark.exhaustive
def test_a_return_to_the_icu_is_not_passed_off_as_a_readmission_to_hospital(tmp_path):
    icu = Mimic3(path=write(tmp_path / "a", mimic3())).load()
    hospital = replace(icu, episodes=icu.episodes[["patient_id"]])
    assert "The outcomes differ" in " ".join(joined(hospital, icu).notices)
    assert "The outcomes differ" not in " ".join(joined(icu, icu).notices)

"""Readmission to the ICU, on made-up tables in the formats of MIMIC-III and MIMIC-IV."""

import pytest

from lacuna import api
from lacuna.sources.icu.mimic3 import Mimic3
from lacuna.tasks.readmission import Readmission
from tests.icu_fixtures import column, expected, found, mimic3, mimic4, table, write

# Hour 240 is on 20 March, and hour 960 is 30 days later.
STAYS = table("""
    stay | subject_id | intime | outtime | dischtime | deathtime | dod        | return | lin
    1    |            |        | 100     |           |           |            | 0      | 0
    2    | 102        |        | 6       |           |           |            | 1      | 1
    3    | 102        | 100    | 150     |           |           |            | 0      | 0
    4    | 104        |        |         |           |           |            | 1      | 1
    5    | 104        | 960    | 1000    | 1100      |           |            |        |
    6    | 106        | 961    | 1000    | 1100      |           |            | 0      | 0
    7    | 106        |        |         |           |           |            | 0      | 0
    8    |            |        |         |           | 240       | 2150-03-20 | 0      | 1
    9    |            |        |         |           |           | 2150-04-19 | 0      | 1
    10   |            |        |         |           |           | 2150-04-20 | 0      | 0
    11   |            |        |         | 70        | 70        | 2150-03-13 |        |
    12   |            |        |         | 80        | 80        | 2150-03-13 | 0      | 1
    13   |            |        | -       |           |           |            |        |
    14   | 114        |        |         | 130       | 130       | 2150-03-15 | 1      | 1
    15   | 114        | 100    | 130     | 130       | 130       | 2150-03-15 |        |
""").assign(codes="4280", last_careunit="CCU")
STAYS["hospital_expire_flag"] = (STAYS["deathtime"] != "").astype(int)
STAYS["hadm_id"] = STAYS["stay"].map({"3": "202", "15": "214"})  # returns from the ward
STAYS.loc[STAYS["stay"] == "5", "codes"] = "486"  # a return counts whatever its diagnosis
CHART = table("""
    stay | hadm_id | charttime | storetime | itemid | value | gives
    1    |         | 51.75     | 53        | 220045 | 60    |
    1    |         | 52        |           | 220045 | 61    | heart_rate 61
    1    |         | 60        |           | 226730 | 170   |
    1    |         | 99        | 100.25    | 220045 | 62    |
    1    |         | 100       | 100       | 220045 | 63    | heart_rate 63
    1    |         | 100.25    | 99        | 220045 | 64    |
    2    |         | -1        |           | 220045 | 70    |
    -    | 202     | 5         |           | 220045 | 71    |
    -    | 202     | 90        |           | 220045 | 72    |
    -    | 202     | 110       |           | 220045 | 73    |
""")
LABS = table("""
    stay | charttime | itemid | value | gives
    1    | 70        | 50912  | 1.1   | creatinine 1.1
    1    | 101       | 50912  | 1.2   |
""")


@pytest.fixture(scope="module", params=[mimic3, mimic4])
def study(request, tmp_path_factory):
    """The task and its cohort, with the settings that `task=readmission` brings."""
    path = write(tmp_path_factory.mktemp("mimic"), request.param(STAYS, CHART, LABS))
    dataset = [f"dataset={request.param.__name__}", f"dataset.path={path}"]
    experiment = api.configure([*dataset, "task=readmission"])
    task = experiment.pipeline.task
    return task, task.eligible(experiment.source.load(task.window))


def labelled(name):
    return {int(stay): int(label) for stay, label in STAYS[["stay", name]].to_numpy() if label}


def test_only_returns_count_by_default_among_those_who_left_alive(study):
    task, cohort = study
    assert task.labels(cohort).to_dict() == labelled("return")
    assert cohort.ids.tolist() == list(labelled("return"))


def test_lins_rule_counts_deaths_too(study):
    _, cohort = study
    assert Readmission(count_deaths=True).labels(cohort).to_dict() == labelled("lin")


def test_the_window_is_the_last_48_hours_as_known_on_leaving(study):
    task, cohort = study
    known = task.observed(cohort)
    assert found(known) == found(cohort) == expected(CHART, LABS)
    assert found(known, stay=2) == [(5, "heart_rate", 71)]
    assert found(known, stay=3) == [(10, "heart_rate", 73)]
    assert found(Readmission(hours=24).observed(cohort)) == [(100, "heart_rate", 63)]


def test_the_predictors_are_the_papers_without_the_discharge_location(study):
    task, cohort = study
    known = task.observed(cohort)
    assert set(known.descriptors) == {"age", "sex", "ethnicity", "insurance", "hours_in_icu"}
    assert column(known.descriptors.loc[:3], "hours_in_icu") == {1: 100, 2: 6, 3: 50}
    variables = known.events["variable"].cat.categories
    assert variables.str.startswith("gcs").sum() == 4
    assert len(variables) == 13 + 4
    assert known.outcomes.columns.empty


def test_an_organ_donors_admission_after_death_is_no_return(tmp_path):
    stays = """
        stay | subject_id | intime | outtime | dischtime | deathtime | hospital_expire_flag
        1    | 101        | 0      | 72      | 73        | 73        | 1
        2    | 101        | 75     | 90      | 73        | 73        | 1
    """
    task = Readmission()
    cohort = Mimic3(path=write(tmp_path, mimic3(stays))).load(task.window)
    assert task.labels(task.eligible(cohort)).to_dict() == {1: 0}

"""In the ICU databases, someone who has died or left by the prediction time is out."""

import pytest

import lacuna
from lacuna import api
from lacuna.config.study import Plan
from lacuna.core.conventions import Conventions
from lacuna.core.window import Window
from tests import icu_fixtures
from tests.sources.cases import sampled

MIMIC_STAYS = """
    stay | hospital_expire_flag | deathtime | dischtime | dod        | why
    1    | 0                    |           | 240       |            |
    2    | 1                    | 48.01     | 48.01     | 2150-03-12 | dies just afterwards
    3    | 1                    | 48        | 48        | 2150-03-12 | dies at that moment
    4    | 1                    | 30        | 70        |            | discharged after death
    5    | 0                    |           | 47        |            | went home
    6    | 1                    |           | 70        | 2150-03-11 | only the date is known
"""
EICU_STAYS = {"stay": range(1, 7), "hospitaldischargeoffset": [9000, 2881, 2880, 1800, 2879, -5]}


def written(name, folder):
    tables = getattr(icu_fixtures, name)(EICU_STAYS if name == "eicu" else MIMIC_STAYS)
    return icu_fixtures.write(folder, tables)


@sampled("name", ["mimic3", "mimic4", "eicu"], quick=[0])
def test_they_are_left_out_and_counted_but_new_patients_are_all_scored(name, tmp_path):
    source = getattr(lacuna, name.title())(path=written(name, tmp_path))
    cohort = source.load()
    assert cohort.ids.tolist() == [1, 2]
    assert cohort.attrition["in the ICU at hour 48"] == 6
    assert cohort.attrition["alive and in hospital at hour 48"] == 2
    assert len(source.load(Window(24))) == (5 if name == "eicu" else 6)
    assert len(next(source.new_episodes(Window(), Conventions()))) == 6


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("given", "stays"),
    [
        (["experiment=malone2018"], 6),
        (["experiment=malone2018", "dataset.in_hospital=true"], 2),
        (["experiment=hu2020"], 2),
    ],
)
def test_only_the_study_of_malone_et_al_keeps_the_benchmarks_rule(given, stays, tmp_path):
    given = [*given, "task=mortality", "dataset=eicu", f"dataset.path={written('eicu', tmp_path)}"]
    plan = Plan(given, api.eligible_cohort)
    job, *_ = (job for jobs in plan.parts.values() for job in jobs.values())
    assert len(api.configure(job).source.load()) == stays

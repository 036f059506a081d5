"""An id is known by what it holds. It is no predictor, and its rows stay on one side of a split."""

import numpy as np
import pandas as pd
import pytest

from lacuna.sources.tables.table import Table
from tests.helpers import evaluate
from tests.sources.cases import sampled


def visits(patients=120, rows=4, noise=0.05, seed=0):
    """Noise, in which each patient has a label and several rows; and each row's patient."""
    rng = np.random.default_rng(seed)
    owners = rng.permutation(np.repeat(np.arange(patients), rows))
    values = rng.normal(size=(patients, 6))[owners] + rng.normal(0, noise, (len(owners), 6))
    table = pd.DataFrame(values.round(2)).add_prefix("lab ")
    return table.assign(died=rng.integers(2, size=patients)[owners]), owners


def load(table, **settings):
    table.to_csv("table.csv", index=False)
    return Table(path="table.csv", label="died", **settings).load()


def assert_groups(cohort, owners):
    np.testing.assert_array_equal(pd.factorize(cohort.patients)[0], pd.factorize(owners)[0])


def scattered(owners, low, high):
    return np.random.default_rng(1).choice(np.arange(low, high), owners.max() + 1, False)[owners]


FORMS = {
    "consecutive numbers": lambda owners: owners + 1,
    "scattered numbers": lambda owners: scattered(owners, 2000, 999_999),
    "small numbers": lambda owners: scattered(owners, 1, 900),
    "digits with a dash": lambda owners: [f"002-{n}" for n in scattered(owners, 10_000, 99_999)],
    "padded numbers": lambda owners: [f"{n:05}" for n in owners],
    "hashes": lambda owners: scattered(owners, -9000, 9000) * 100_003,
    "letters": lambda owners: ["".join(chr(49 + ord(d)) for d in str(n + 100)) for n in owners],
}


@sampled("form", FORMS, quick=[1, 4])
@sampled("drop", [[], ["akte"]], quick=[1])
def test_rows_that_share_an_id_stay_together_whatever_its_name(form, drop):
    table, owners = visits()
    cohort = load(table.assign(akte=FORMS[form](owners)), drop=drop)
    assert_groups(cohort, owners)
    assert list(cohort.descriptors) == list(table)[:-1]
    assert "akte is taken as dataset.patient." in cohort.notices


@sampled(
    ("patients", "rows", "noise"),
    [(9, 24, 0.001), (20, 3, 0.05), (20, 40, 0.5), (200, 2, 1), (60, 30, 20)],
    quick=[0],
)
def test_few_patients_long_records_and_rows_that_share_only_the_label(patients, rows, noise):
    table, owners = visits(patients, rows, noise)
    assert_groups(load(table.assign(akte=scattered(owners, 2000, 9000))), owners)


def test_a_few_returning_patients_are_enough():
    table, owners = visits(300, np.where(np.arange(300) < 8, 2, 1))
    assert_groups(load(table.assign(akte=scattered(owners, 2000, 9000))), owners)


def test_a_patients_admissions_stay_together_and_a_hospitals_do_not():
    table, owners = visits(150, 6)
    admissions = 2 * owners + np.arange(len(owners)) % 2
    rng, hospitals = np.random.default_rng(2), owners % 25
    table = table.assign(
        fall=scattered(admissions, 5000, 9000),
        pulse=rng.normal(80, 9, 300).round(1)[admissions],
        mensch=[f"M{n}" for n in scattered(owners, 100, 9000)],
        haus=[f"H{n}" for n in hospitals],
        beds=rng.integers(100, 900, 25)[hospitals],
    )
    cohort = load(table)
    assert_groups(cohort, owners)
    assert {"haus", "beds", "pulse"} <= set(cohort.descriptors)
    assert not {"fall", "mensch"} & set(cohort.descriptors)


@sampled("name", ["id", "study_id", "StudyID", "hadm_id", "patientunitstayid"], quick=[4])
@pytest.mark.parametrize("dropped", [False, True])
def test_a_column_named_like_an_id_needs_no_likeness(name, dropped):
    table, _ = visits(100, 1)
    owners = np.arange(100) // 2
    cohort = load(table.assign(**{name: owners, "ward_id": owners % 3}), drop=[name] * dropped)
    assert_groups(cohort, owners)
    assert list(cohort.descriptors) == [*list(table)[:-1], "ward_id"]


def test_near_copies_stay_together_without_any_id():
    table, owners = visits(noise=0)
    cohort = load(table)
    assert (cohort.patients.groupby(owners).nunique() == 1).all()
    assert cohort.patients.nunique() > 80
    assert list(cohort.descriptors) == list(table)[:-1]
    assert not cohort.named_patients


@pytest.mark.exhaustive
def test_repeated_patients_give_no_skill_on_noise():
    table, owners = visits(120, 5)
    overrides = ["task=label", "model=lightgbm", "model.leaves=[16]", "model.max_trees=60"]
    overrides += ["protocol=cv"]
    cohort = load(table.assign(akte=owners + 1000), drop=["akte"])
    assert evaluate(cohort, *overrides)[1].metrics["auroc"] < 0.62
    apart = load(table.assign(row=range(600)), patient="row")
    assert evaluate(apart, *overrides)[1].metrics["auroc"] > 0.9


@sampled(
    "numbers",
    [
        lambda rng: rng.permutation(300) + 83_732,
        lambda rng: np.sort(rng.choice(9000, 300, replace=False)),
        lambda rng: rng.choice(9_999_999, 300, replace=False),
    ],
    quick=[1],
)
def test_a_number_for_each_row_is_no_predictor_unless_it_is_kept(numbers):
    table = visits(300, 1)[0].assign(lfd=numbers(np.random.default_rng(0)))
    assert "Not used as predictors (ids): lfd." in load(table).notices
    assert load(table, keep=["lfd"]).descriptors["lfd"].tolist() == table["lfd"].tolist()


def ordinary(rows, seed):
    """Measurements of different people, with the ties and dependencies of a real table."""
    rng = np.random.default_rng(seed)
    height, weight = rng.normal(170, 9, rows).round(), rng.normal(78, 14, rows).round()
    age, diagnosis = rng.integers(18, 95, rows), rng.zipf(1.3, rows) % 60
    site, procedure = rng.integers(30, size=rows), rng.integers(90, size=rows)
    return pd.DataFrame(
        {
            "age": age,
            "decade": age // 10,
            "born": 2024 - age,
            "height": height,
            "weight": weight,
            "bmi": (weight / (height / 100) ** 2).round(2),
            "cost": rng.lognormal(9, 1, rows).round(),
            "brain volume": rng.normal(1_100_000, 110_000, rows).round(),
            "platelets": rng.normal(260, 60, rows).round() * 1000,
            "income": rng.integers(80_000, 300_000, rows),
            "procedure": [f"op {code}" for code in procedure],
            "specialty": [f"s{code % 7}" for code in procedure],
            "days": rng.integers(1, 2500, rows),
            "diagnosis": [f"D{code}" for code in diagnosis],
            "chapter": [f"C{code // 6}" for code in diagnosis],
            "site": [f"S{code}" for code in site],
            "teaching": site % 2,
            "died": (rng.logistic(size=rows) + (age - 60) / 10 > 0).astype(int),
        }
    ).sort_values("age")


@sampled("rows", [60, 150, 600, 3000], quick=[1])
@sampled("seed", range(3), quick=[0])
def test_ordinary_measurements_are_no_ids(rows, seed):
    table = ordinary(rows, seed)
    cohort = load(table)
    assert list(cohort.descriptors) == list(table)[:-1]
    assert cohort.patients.is_unique


def test_numbers_that_each_site_starts_anew_and_ids_with_a_visit():
    table, owners = visits(noise=0.3)
    by_site = table.assign(nummer=owners % 20 + 1, haus=[f"H{n // 20}" for n in owners])
    visit = pd.Series(owners).groupby(owners).cumcount()
    with_visit = table.assign(nummer=[f"{n}_v{v}" for n, v in zip(owners, visit, strict=True)])
    for each in (by_site, with_visit):
        assert_groups(cohort := load(each), owners)
        assert "nummer" not in cohort.descriptors
        assert not cohort.named_patients

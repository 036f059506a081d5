import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import mahalanobis
from statsmodels.stats.meta_analysis import effectsize_smd

from lacuna import api
from lacuna.core.cohort import Cohort
from lacuna.inspection.description import describe
from lacuna.inspection.differences import between_counts, between_numbers
from lacuna.inspection.table_one import DIFFERENCE
from tests.awkward import exhaustive


def described(columns, labels, events=None, **more):
    labels = pd.Series(labels).rename_axis("episode_id")
    episodes = labels.index.to_frame(name="patient_id")
    if events is not None:
        table = pd.DataFrame(events, columns=["episode_id", "hour", "variable", "value"])
        more["events"] = table.astype({"variable": "category", "value": float})
    cohort = Cohort(episodes, pd.DataFrame(columns, labels.index), episodes[[]], **more)
    groups = {f"y: {name}": ids for name, ids in labels.groupby(labels).groups.items()}
    return describe(cohort, cohort, labels, groups, "rows", {})


def distance_of_indicators(levels, first, second):
    """The Mahalanobis distance, from each row's own indicators in place of the shares."""
    marks = pd.get_dummies(levels.dropna(), dtype=float).iloc[:, :-1]
    a, b = (marks[own[marks.index]] for own in (first, second))
    return mahalanobis(a.mean(), b.mean(), np.linalg.inv((a.cov(ddof=0) + b.cov(ddof=0)) / 2))


def test_standardised_differences_agree_with_independent_formulas():
    rng, died = np.random.default_rng(0), np.arange(400) % 2
    age = pd.Series(rng.normal(60 + 5 * died, 10 + 5 * died)).mask(np.arange(400) < 40)
    ward = pd.Series(np.array([*"abcd"])[rng.binomial(3, 0.4 + 0.2 * died)]).mask(age > 80)
    sex = pd.Series(1.0 + (rng.random(400) < 0.4 + 0.2 * died))
    found = described({"age": age, "ward": ward, "sex": sex, "man": sex - 1}, died).table_one
    # With groups of one size, Hedges' g is this difference times his small-sample correction.
    a, b = (age[died == own].dropna() for own in (1, 0))
    hedges, _ = effectsize_smd(a.mean(), a.std(), 180, b.mean(), b.std(), 180)
    assert found.loc["age", DIFFERENCE] == pytest.approx(hedges / (1 - 3 / (4 * 360 - 9)))
    p, q = ((sex[died == own] == 2).mean() for own in (1, 0))
    expected = abs(p - q) / np.sqrt((p * (1 - p) + q * (1 - q)) / 2)
    assert found.loc[["sex: 1", "man: 1"], DIFFERENCE].tolist() == pytest.approx([expected] * 2)
    assert found.loc["sex: 2", "y: 1"] == f"{round(200 * p)} ({p:.1%})"
    [shown] = found[DIFFERENCE].filter(like="ward").dropna()
    assert shown == pytest.approx(distance_of_indicators(ward, died == 1, died == 0))

    place = np.arange(400) % 3
    pairs = [distance_of_indicators(ward, place == i, place == (i + 1) % 3) for i in range(3)]
    assert described({"ward": ward}, place).table_one[DIFFERENCE].max() == pytest.approx(
        np.mean(pairs)
    )


def test_groups_without_spread_or_overlap_get_no_made_up_difference():
    assert between_counts(np.array([3, 2, 0, 0]), np.array([0, 0, 4, 1])) == np.inf
    assert between_counts(np.array([0, 5]), np.array([0, 2])) == 0
    assert np.isnan(between_counts(np.array([0, 0]), np.array([1, 2])))
    assert between_numbers(np.full(3, 0.1), np.full(7, 0.1)) == 0
    assert between_numbers(np.full(3, 0.1), np.full(7, 0.2)) == np.inf
    assert np.isnan(between_numbers(np.ones(1), np.arange(5)))


def test_an_absent_tick_is_no_gap_and_weight_is_listed_once():
    columns = {
        "weight": [70, 80, np.nan, np.nan],
        "height": [150, 160, 170, np.nan],
        "smoker": ["x", None, None, None],
    }
    events = [(0, 0, "weight", 70), (0, 9, "weight", 74), (2, 5, "weight", 60)]
    events += [(1, 1, "ventilated", 1), (1, 2, "ventilated", 1), (3, 1, "troponin", 4)]
    found = described(columns, [0, 0, 1, 1], events, implausible={"height": 2})
    assert list(found.gaps["missing"].items()) == [
        ("troponin", 0.75), ("height", 0.25), ("weight", 0.25), ("smoker", 0), ("ventilated", 0),
    ]  # fmt: skip
    assert found.gaps.loc["height", "dropped"] == 2
    assert found.gaps.loc["weight", ["lowest", "highest"]].tolist() == [60, 80]
    assert found.by_outcome["all"].to_dict() == {
        "rows": "4",
        "height": "160 (155 to 165)",
        "smoker: x": "1 (25.0%)",
        "troponin, mean": "4 (4 to 4)",
        "ventilated: recorded": "1 (25.0%)",
        "weight, mean": "72 (66 to 76)",
    }


@pytest.mark.parametrize(
    ("values", "settings", "headings"),
    [
        (["No", "Yes"], [], ["Status: No", "Status: Yes"]),
        exhaustive(["dead", "survived"], [], ["Status: survived", "Status: dead"]),
        ([0, 1, 2], ["task.positive=2"], ["Status: 0 or 1", "Status: 2"]),
        exhaustive(["all", "some", "few"], [], ["Status: all", "Status: few", "Status: some"]),
        exhaustive([0.5, 1.5, 2.5], [], ["Status <= 1.5", "Status > 1.5"]),
    ],
)
def test_the_columns_are_in_the_outcomes_own_words(values, settings, headings):
    table = pd.DataFrame(
        {"Status": np.resize(values, 30), "dose": [f"{n % 7} mg" for n in range(30)]}
    )
    table.to_csv("t.csv", index=False)
    source = ["dataset=table", "dataset.path=t.csv", "dataset.label=Status"]
    found = api.describe(api.configure([*source, *settings]))
    assert found.groups == headings
    assert found.table_one.loc["dose", "unit"] == "mg"


@pytest.mark.exhaustive
def test_physionet_2012_lists_each_predictor_once(physionet_folder):
    source = ["dataset=physionet2012", f"dataset.path={physionet_folder}"]
    found = api.describe(api.configure(source))
    assert found.gaps.index.is_unique
    assert found.gaps.loc["mechanical_ventilation", "missing"] == 0
    sizes = found.table_one["unit"].filter(regex="eight")
    assert list(sizes.items()) == [("height", "cm"), ("weight, mean", "kg")]
    assert found.by_outcome.loc["ICU stays", "died in hospital: yes"] == f"{554 + 568:,}"

"""Every statistic of any series, against a plain reference in exact arithmetic."""

import math
from fractions import Fraction
from statistics import mean, median, pvariance
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from lacuna.core.cohort import Cohort
from lacuna.features.featuriser import Featuriser
from lacuna.features.series import SEGMENTS, Statistic
from tests.awkward import TOO_LARGE, examples, exhaustive, numbers, refused

STATISTICS = [name for group in get_args(Statistic) for name in get_args(group) or [group]]
hours = st.integers(-8, 192).map(lambda quarters: quarters / 4) | st.sampled_from([0.0, -1e5])
records = st.lists(st.tuples(st.integers(0, 2), hours, st.sampled_from("ab"), numbers), max_size=14)
AWKWARD = [
    [],
    [(0, 1.0, "a", 5.0)],
    [(0, 1.0, "a", value) for value in (1.0, 2.0, 6.0)],
    [(0, float(hour), "a", 0.1) for hour in range(7)],
    [(0, 0.0, "a", 1e30), (0, 1.0, "a", -1e30), (0, 1.0, "a", 1e30), (1, 0.0, "a", 1.0)],
    [(0, 0.0, "a", 0.1 + 0.2), (0, 1.0, "a", 0.3)],
    [(0, 0.0, "a", 1e-100), (0, 2.0, "a", 0.0), (0, 3.0, "a", 0.0)],
]


def awkward(test):
    for rows in AWKWARD:
        test = example(rows=rows)(test)
    return test


def cohort_of(rows, ids=(0, 1, 2, 3)):
    index = pd.Index(ids, name="episode_id")
    episodes = pd.DataFrame({"patient_id": index}, index)
    types = {"episode_id": int, "hour": float, "variable": "category", "value": float}
    events = pd.DataFrame(rows, columns=list(types)).astype(types)
    return Cohort(episodes, episodes[[]], episodes[[]], events)


def fitted(**settings):
    training = cohort_of([(i, 0, name, i) for i in (0, 1) for name in "ab"])
    return Featuriser(list(SEGMENTS), STATISTICS, **settings).fit(training)


def within(segment, series):
    first, last = min(series)[0], max(series)[0]
    reach = (last - first) * Fraction(int(segment.lstrip("afilrst") or 100), 100)
    start = first if segment.startswith("first") else last - reach
    return [(hour, value) for hour, value in series if start <= hour <= start + reach]


def reference(series, end):
    hours, values = zip(*series, strict=True)
    centre, variance, middle = mean(values), pvariance(values), mean(hours)
    weights = [Fraction(math.exp((hour - max(hours)) / 6)) for hour in hours]
    third, fourth = (mean((value - centre) ** power for value in values) for power in (3, 4))
    varies = variance > 1e-60
    sign = -1 if third < 0 else 1
    return {
        "count": len(values),
        "min": min(values),
        "max": max(values),
        "mean": centre,
        "sd": math.sqrt(variance),
        "skew": sign * math.sqrt(third**2 / variance**3) if varies else math.nan,
        "kurtosis": fourth / variance**2 - 3 if varies else math.nan,
        "median": median(values),
        "max_deviation": max(abs(value - centre) for value in values),
        "sum": sum(values),
        "first": mean(value for hour, value in series if hour == min(hours)),
        "last": mean(value for hour, value in series if hour == max(hours)),
        "recent": sum(w * value for w, value in zip(weights, values, strict=True)) / sum(weights),
        "trend": sum((hour - middle) * value for hour, value in series)
        / (len(hours) * pvariance(hours) + 49),
        "since_last": end - max(hours),
    }


@examples(25)
@given(rows=records)
@awkward
def test_each_statistic_equals_its_definition(rows):
    block = fitted().transform(cohort_of(rows)).by_name["a"]
    for episode, found in enumerate(block.values):
        own = [(Fraction(h), name, Fraction(v)) for i, h, name, v in rows if i == episode]
        series = [(hour, value) for hour, name, value in own if name == "a"]
        for segment, values in zip(SEGMENTS, found.reshape(len(SEGMENTS), -1), strict=True):
            expected = dict.fromkeys(STATISTICS, math.nan) | {"count": 0}
            if series:
                expected = reference(within(segment, series), max(own)[0])
            rounding = 1e-12 * max((abs(value) for _, value in series), default=0) + 1e-37
            for name, value in zip(STATISTICS, values.tolist(), strict=True):
                margin = 1e-5 if name in ("count", "skew", "kurtosis", "since_last") else rounding
                right = pytest.approx(float(expected[name]), 1e-6, margin, nan_ok=True)
                assert value == right, (segment, name)


@pytest.mark.parametrize("carry_forward", [False, exhaustive(True)])
@examples(6)
@given(rows=records)
@awkward
def test_neither_the_order_of_rows_nor_other_patients_matter(carry_forward, rows):
    featuriser = fitted(carry_forward=carry_forward)
    together = featuriser.transform(cohort_of(rows)).matrix()
    backwards = featuriser.transform(cohort_of(rows[::-1], [3, 2, 1, 0])).matrix()
    alone = featuriser.transform(cohort_of([row for row in rows if row[0] == 0], [0])).matrix()
    np.testing.assert_array_equal(backwards[::-1], together)
    np.testing.assert_array_equal(alone, together[:1])


@pytest.mark.parametrize("carry_forward", [False, True])
@pytest.mark.parametrize("value", [*TOO_LARGE, np.nan])
def test_an_impossible_value_or_hour_is_refused(value, carry_forward):
    for row in [(0, 1.0, "a", value), (0, value, "a", 1.0)]:
        with refused("event"):
            fitted(carry_forward=carry_forward).transform(cohort_of([row]))


def test_a_cohort_without_a_measurement_is_refused():
    with refused("nothing is recorded"):
        Featuriser(["all"], ["mean"]).fit(cohort_of([]))

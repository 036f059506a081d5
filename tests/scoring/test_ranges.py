"""Ranges and explanations against closed forms, for a linear model on independent normal gaps."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import lacuna
from lacuna.imputers.mean import MeanImputer
from lacuna.targets import Duration
from tests.awkward import exhaustive
from tests.helpers import SMALL_GPLVM, trained

SLOPES = {"strong": 3.0, "middling": -2.0, "weak": 0.5}


class StandardNormal(MeanImputer):
    def posterior(self, X):
        self.X = X
        return self

    def sample(self, count):
        noise = np.random.default_rng(len(self.X)).normal(size=(count, *self.X.shape))
        return np.where(np.isnan(self.X), noise, self.X).astype(np.float32)


@pytest.fixture(scope="module")
def linear(tmp_path_factory):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("linear") / "table.csv"
    table = pd.DataFrame(rng.normal(size=(3000, 3)), columns=list(SLOPES))
    table = (table - table.mean()) / table.std(ddof=0)
    table["y"] = table @ pd.Series(SLOPES) + rng.normal(0, 0.1, len(table))
    table["site"] = rng.choice(["big", "small"], len(table), p=[0.8, 0.2])
    table.assign(y=table["y"] + 4 * (table["site"] == "small")).to_csv(path, index=False)
    source = lacuna.Table(path=str(path), label="y")
    model = trained(source, "model=linear", "scaling.clip=null").model
    model.pipeline.preprocessing.imputer_.__class__ = StandardNormal
    return model


def patients(count, **values):
    return pd.DataFrame(dict.fromkeys(SLOPES, 1.0) | {"site": "big"} | values, range(count))


def test_the_range_is_the_5th_to_the_95th_percentile(linear):
    table = linear.score(patients(400, strong=np.nan, middling=np.nan)).table
    for side, share in [("low", 0.05), ("high", 0.95)]:
        shares = norm.cdf(table[side] - table["prediction"], scale=np.hypot(3, 2))
        assert shares.mean() == pytest.approx(share, abs=0.008)


@pytest.mark.parametrize(
    ("label", "kind"),
    [("died", "auto"), exhaustive("days", "duration"), exhaustive("days", "number")],
)
def test_the_range_holds_whether_or_not_a_telling_gap_is_filled_too(label, kind):
    rng, rows = np.random.default_rng(0), 1500
    table = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["pulse", "troponin", "age"])
    tested = rng.random(rows) < 0.5  # in the sick; its value says nothing
    risk = table["pulse"] / 2 + 3 * tested + rng.logistic(size=rows) / 2
    table["troponin"] = table["troponin"].where(tested)
    table[label] = (risk > 1.5) * 1 if label == "died" else np.exp(2 + risk / 4)
    table.to_csv("t.csv", index=False)
    settings = ["model=linear", *SMALL_GPLVM, "features.mark_gaps=true", f"task.kind={kind}"]
    model = trained(lacuna.Table(path="t.csv", label=label), *settings).model
    new = table[:400].drop(columns=label).assign(troponin=np.nan)
    low, high = model.score(new.assign(pulse=np.nan)).table[["low", "high"]].to_numpy().T
    for later in (new, new.assign(troponin=0.0)):
        found = model.score(later).table["prediction"]
        assert 0.88 < found.between(low, high).mean() < 0.98


def test_without_ranges_the_prediction_is_the_same(linear):
    gappy = patients(3, strong=np.nan)
    table = linear.score(gappy, explain=True, ranges=False).table
    assert table["prediction"].equals(linear.score(gappy).table["prediction"])
    assert table[["low", "high"]].isna().all(axis=None)


def test_a_missing_category_spans_its_levels(linear):
    [(low, high)] = linear.score(patients(1, site=None)).table[["low", "high"]].to_numpy()
    assert (low, high) == pytest.approx((1.5, 5.5), abs=0.15)


def test_the_narrowing_is_what_would_be_left_of_the_sd(linear):
    scores = linear.score(patients(50, strong=np.nan, middling=np.nan), explain=True)
    width, total = 2 * norm.ppf(0.95), np.hypot(3, 2)
    expected = {"strong": width * (total - 2), "middling": width * (total - 3)}
    assert scores.narrowing.mean().dropna().to_dict() == pytest.approx(expected, rel=0.08)
    assert scores.table["measure_next"].str.fullmatch(r"strong \(.*\); middling \(.*\)").all()


def test_an_effect_is_the_slope_times_the_distance_from_the_mean(linear):
    scores = linear.score(patients(1, strong=-0.2, weak=2.0), explain=True)
    expected = {"strong": -0.6, "middling": -2, "weak": 1, "site": -0.8}
    assert scores.effects.iloc[0].to_dict() == pytest.approx(expected, abs=0.1)
    assert scores.table.loc[0, "moved_by"].startswith("middling (-")
    assert scores.table.loc[0, "measure_next"] == ""


def test_a_number_has_an_interval_for_the_outcome_itself(linear):
    [row] = linear.score(patients(1)).table.to_dict("records")
    assert row["low"] == row["prediction"] == row["high"]
    assert row["outcome_high"] - row["outcome_low"] == pytest.approx(0.329, abs=0.03)


@pytest.mark.parametrize("count", [19, exhaustive(99)])
def test_conformal_limits_hold_a_new_stay_nine_times_in_ten(count):
    rng, held = np.random.default_rng(0), []
    for _ in range(4000):
        predicted = rng.uniform(2, 20, count + 1)
        stays = np.expm1(np.log1p(predicted) + rng.exponential(0.5, count + 1) - 0.4)
        target = Duration().calibrated(stays[1:], predicted[1:])
        [[low, high]] = target.further_columns(pd.Series(predicted[:1])).to_numpy()
        held.append([stays[0] < low, stays[0] > high])
    assert np.mean(held, axis=0) == pytest.approx([0.05, 0.05], abs=0.012)
    assert np.isnan(Duration().calibrated(stays[:18], predicted[:18]).errors).all()


@pytest.mark.exhaustive
def test_among_classes_the_range_is_of_the_likeliest_ones_probability():
    source = lacuna.Simulated(episodes=200)
    model = trained(source, "task=discharge", "model=linear", *SMALL_GPLVM).model
    plain, scores = (model.score(lacuna.Simulated(6, seed=1), explain) for explain in (False, True))
    table = scores.table
    own = np.array([row[f"probability_{row['prediction']}"] for _, row in table.iterrows()])
    assert ((table["low"] < own) & (own < table["high"]) & (table["high"] - own < 0.4)).all()
    pd.testing.assert_frame_equal(table[list(plain.table)], plain.table)

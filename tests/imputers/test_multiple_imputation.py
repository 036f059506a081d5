"""The draws for Rubin's rules, judged by statsmodels. benchmarks/rubin.py has their coverage."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from statsmodels.discrete.discrete_model import MNLogit
from statsmodels.regression.linear_model import OLS

from lacuna.core.errors import LacunaError
from lacuna.imputers.label_models import ClassLabel, NumberLabel, label_model
from lacuna.imputers.multiple import draw_tables
from tests.awkward import exhaustive, quick_cases

SHAPES = {
    "normal": lambda score: score,
    "skewed": lambda score: np.exp(0.8 * score),
    "mostly zero": lambda score: 2 * score.clip(0),
    "yes or no": lambda score: (score > 0.3) * 1.0,
    "words": lambda score: np.array(["low", "mid", "high"])[np.digitize(score, [-0.5, 0.5])],
}
WORDS = {"low": 0, "mid": 2, "high": 1}  # their effects, which do not follow their order


def predictors(shape, rng, n):
    a, own = rng.normal(size=(2, n))
    return pd.DataFrame({"x": SHAPES[shape](0.6 * a + 0.8 * own), "a": a})


def terms(table):
    x = table["x"] if table["x"].dtype.kind == "f" else table["x"].map(WORDS)
    return np.c_[x, table["a"], np.ones(len(x))]


def with_gaps(table, cause, rng):
    """About 40% of x, more where the cause is high."""
    chance = expit(3 * pd.Series(cause).rank(pct=True) - 2)
    return table.assign(x=table["x"].mask(rng.random(len(table)) < chance))


@pytest.mark.parametrize("shape", quick_cases(SHAPES, "skewed", "words"))
def test_draws_keep_a_linear_regressions_coefficients(shape):
    rng = np.random.default_rng(0)
    full = predictors(shape, rng, 8000)
    y = pd.Series(terms(full) @ [1, 1, 0] + rng.normal(size=len(full)))
    draws = draw_tables(with_gaps(full, y, rng), y, 3, seed=0)
    pooled = np.mean([OLS(y, terms(drawn)).fit().params for drawn in draws], axis=0)
    np.testing.assert_allclose(pooled[:2], OLS(y, terms(full)).fit().params[:2], rtol=0.05)


@pytest.mark.parametrize(
    ("shape", "classes"), [exhaustive("normal", 2), ("words", 2), exhaustive("normal", 3)]
)
def test_draws_keep_log_odds_ratios_with_a_label_in_words_that_has_gaps(shape, classes):
    rng = np.random.default_rng(0)
    full = predictors(shape, rng, 20_000)
    log_odds = terms(full) @ np.array([[0, 0, 0], [1, 1, -1], [-1, 0, 0]])[:classes].T
    y = (log_odds + rng.gumbel(size=log_odds.shape)).argmax(axis=1)
    known = rng.random(len(y)) < 0.9
    labels = pd.Series(np.array(["home", "died", "moved"])[y]).where(known)

    def coefficients(table):
        return MNLogit(y[known], terms(table)[known]).fit(disp=False).params[0]

    draws = draw_tables(with_gaps(full, y, rng), labels, 3, seed=0)
    pooled = np.mean([coefficients(drawn) for drawn in draws], axis=0)
    np.testing.assert_allclose(pooled, coefficients(full), rtol=0.05)


def test_draws_keep_the_linear_coefficient_of_a_count_that_is_given_as_classes():
    rng = np.random.default_rng(0)
    full = predictors("normal", rng, 4000)
    y = (terms(full) @ [1, 0.5, 3] + rng.normal(size=len(full))).round().clip(0, 9)
    draws = draw_tables(with_gaps(full, y, rng), pd.Series(y).astype("str"), 3, seed=0)
    pooled = np.mean([OLS(y, terms(drawn)).fit().params[0] for drawn in draws])
    assert pooled == pytest.approx(OLS(y, terms(full)).fit().params[0], rel=0.03)


@pytest.mark.parametrize("event", [1, 4, 7])
def test_numbered_classes_are_a_quantity_only_if_the_predictors_follow_their_order(event):
    rng = np.random.default_rng(0)
    table = predictors("normal", rng, 600)
    score = table["x"] + rng.normal(size=600)
    codes = np.where(score > 1, event, rng.choice(np.setdiff1d(range(1, 8), event), 600))
    count = (4 + score).round().clip(1, 7)
    assert isinstance(label_model(pd.Series(codes).astype("str"), table), ClassLabel)
    assert isinstance(label_model(count.astype("str"), table), NumberLabel)


@pytest.mark.exhaustive
def test_draws_keep_the_relation_to_a_class_beyond_the_nine_commonest():
    rng = np.random.default_rng(0)
    ward = pd.Series(np.r_[np.repeat(range(12), 200), np.repeat([12, 13], 150)])
    x = np.select([ward == 12, ward == 13], [1.5, -1.5]) + rng.normal(size=len(ward))
    table = pd.DataFrame({"x": x}).mask(rng.random((len(ward), 1)) < 0.4)
    means = pd.concat(draw_tables(table, ward.astype("str"), 3, seed=0))["x"].groupby(ward).mean()
    assert means[[12, 13]].tolist() == pytest.approx([1.5, -1.5], abs=0.25)


def test_draws_keep_a_u_shaped_relation_to_a_skewed_label():
    rng = np.random.default_rng(0)
    full = predictors("normal", rng, 4000)
    log_days = full["x"] ** 2 / 4 + rng.normal(0, 0.5, len(full))
    [drawn] = draw_tables(with_gaps(full, full["a"], rng), np.exp(log_days), 1, seed=0)
    fit = OLS(log_days, np.c_[drawn["x"] ** 2, terms(drawn)]).fit()
    assert fit.params.iloc[0] == pytest.approx(1 / 4, rel=0.1)


def test_draws_vary_as_much_as_a_mean_from_the_observed_values_would():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 1)), columns=["x"])
    table.loc[100:] = np.nan
    means = [drawn["x"].mean() for drawn in draw_tables(table, None, 30, seed=0)]
    assert 0.06 < np.std(means) < 0.15  # 0.1 in theory; draws from one fit would give 0.03


def test_a_drawn_category_agrees_with_the_number_drawn_beside_it():
    x = np.random.default_rng(0).normal(size=(400, 2))
    table = pd.DataFrame({"x": x[:, 0], "noise": x[:, 1], "side": np.where(x[:, 0] > 0, "B", "A")})
    table.loc[:159, ["x", "side"]] = np.nan
    [drawn] = draw_tables(table, None, 1, seed=0)
    assert ((drawn["x"] > 0) == (drawn["side"] == "B"))[:160].mean() > 0.8


def test_draws_keep_observed_cells_and_hold_only_what_a_column_can():
    rng, n = np.random.default_rng(0), 600
    state = rng.normal(size=n)
    full = pd.DataFrame(
        {
            "urea": np.exp(state).round(2),
            "saturation": (96 - 3 * state).round().clip(max=100),
            "share": rng.uniform(0, 100, n),
            "score": 5.0 * rng.integers(8, size=n),
            "ph": np.r_[735, rng.normal(7.4, 0.05, n - 1)],
            "hospital": rng.choice(list("abcdefghijklmno"), n),
            "constant": 1.0,
            "empty": np.nan,
        }
    )
    table = full.mask((rng.random(full.shape) < 0.4) & (full.index > 0)[:, None])
    for drawn in draw_tables(table, pd.Series(state + rng.normal(size=n)), 3, seed=0):
        pd.testing.assert_frame_equal(drawn.where(table.notna()), table)
        assert drawn.columns[drawn.isna().any()].tolist() == ["empty"]
        assert drawn["urea"].min() > 0
        assert drawn["urea"].equals(drawn["urea"].round(2))
        assert set(drawn["saturation"]) <= set(range(70, 101))
        assert drawn["share"].between(0, 100).all()
        assert drawn["ph"][1:].between(7, 7.8).all()
        for name in ("score", "hospital", "constant"):
            assert set(drawn[name][table[name].isna()]) == set(full[name])


def test_each_level_of_a_category_is_drawn_about_as_often_as_it_was_observed():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(800, 8))).assign(ward=rng.choice(list("abcdefghij"), 800))
    table.loc[400:, "ward"] = np.nan
    drawn = pd.concat([own["ward"][400:] for own in draw_tables(table, None, 10, seed=0)])
    assert (drawn.value_counts() / 10 / table["ward"].value_counts()).between(0.75, 1.3).all()


def test_a_rare_finding_stays_rare_in_a_wide_table():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 30)))
    table["finding"] = np.r_[np.ones(6), np.zeros(594), np.full(400, np.nan)]
    shares = [own["finding"][600:].mean() for own in draw_tables(table, None, 20, seed=0)]
    assert 0.005 < np.mean(shares) < 0.025  # 0.01 was observed


def test_only_a_numeric_label_takes_draws_past_the_observed_range():
    rng = np.random.default_rng(0)
    x = pd.Series(rng.lognormal(size=1000))
    y = x + rng.normal(size=1000)
    table = pd.DataFrame({"x": x.mask(y > 8)})
    [by_number], [by_class] = (draw_tables(table, own, 1, seed=0) for own in (y, (y > 2) * 1))
    assert by_number["x"].max() == pytest.approx(x.max(), rel=0.25)
    assert by_class["x"].max() == table["x"].max() < x.max() / 2


@pytest.mark.parametrize("labels", [None, [0, 1, np.nan, 1], [2.5, 7, 1, np.nan], [np.nan] * 4])
def test_a_table_with_more_columns_than_rows_is_completed(labels):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 8))).mask(np.eye(4, 8) > 0)
    table["once"] = [np.nan, 3, np.nan, np.nan]
    [drawn] = draw_tables(table, labels and pd.Series(labels), 1, seed=0)
    assert (drawn.ge(table.min()) & drawn.le(table.max())).all(axis=None)


def test_too_many_columns_are_refused_before_any_draw():
    with pytest.raises(LacunaError, match="401 columns that vary"):
        draw_tables(pd.DataFrame(np.eye(3, 401) + np.arange(3)[:, None] * 2), None, 1, seed=0)

"""`protocol=imputation`, `lacuna impute`, and imputers in prediction runs."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from statsmodels.discrete.discrete_model import Logit

from lacuna import api
from lacuna.cli.overrides import impute
from lacuna.core import masks
from lacuna.core.errors import LacunaError
from lacuna.features.carry_forward import carried_forward
from lacuna.imputers.multiple import draw_tables
from lacuna.pipeline.cache import Cache
from lacuna.protocols.imputation import ImputationStudy
from tests.awkward import exhaustive
from tests.helpers import evaluate, predictions

TABLE = ["dataset=table", "dataset.path=t.csv", "dataset.label=died", "dataset.id=id"]
SMALL = ["imputer.dimensions=2", "imputer.inducing=10", "imputer.steps=10"]


@pytest.fixture
def truth():
    rng, n = np.random.default_rng(0), 400
    state, fate = rng.normal(size=(2, n))
    frame = pd.DataFrame(
        {
            "id": [f"00{row}" for row in range(n)],
            "urea": np.exp(state + rng.normal(0, 0.2, n)).round(3),
            "creatinine": (state + rng.normal(0, 0.2, n) + 5).round(2),
            "lactate": (fate + 5).round(2),
            "ward": np.where(state > 0, "Renal", np.where(rng.random(n) < 0.7, "General", "=Day")),
            "smoker": np.where(state + rng.normal(0, 0.3, n) > 0, "Yes", "No"),
            "died": (fate > 0).astype(int),
        }
    )
    gaps = rng.random(frame.shape) < [0, 0.2, 0.2, 0.2, 0.2, 0.2, 0.02]
    frame.astype(object).mask(gaps).to_csv("t.csv", index=False)
    return frame


def test_each_mask_hides_its_share_for_its_own_reason():
    rng = np.random.default_rng(0)
    X = np.where(rng.random((20_000, 2)) < 0.1, np.nan, rng.normal(size=(20_000, 2)))
    known, zeroed = ~np.isnan(X), np.nan_to_num(X)
    for name, own, other in [("random", 0, 0), ("own_value", 1, 0), ("other_columns", 0, 1)]:
        hidden = masks.MASKS[name](X, 0.2, rng)
        column = hidden.sum(axis=0).argmax()
        rows = hidden[:, column]
        assert not hidden[~known].any()
        assert rows[known[:, column]].mean() == pytest.approx(0.2, abs=0.01)
        shifts = zeroed[rows][:, [column, 1 - column]].mean(axis=0)
        np.testing.assert_allclose(shifts, [0.7 * own, 0.7 * other], atol=0.1)
    assert not hidden[:, 1 - column].any(), "the cause must stay observed"


def test_the_papers_mask_hides_the_third_quartile_of_fitted_values_in_some_rows():
    X = np.random.default_rng(0).normal(size=(1000, 1)) + np.random.default_rng(1).random((1000, 3))
    everywhere = masks.as_in_the_paper(X, 1, np.random.default_rng(0))
    fitted = LinearRegression().fit(X[:, 1:], X[:, 0]).predict(X[:, 1:])
    expected = pd.Series(X[:, 0]).between(*np.quantile(fitted, [0.5, 0.75]))
    np.testing.assert_array_equal(everywhere[:, 0], expected)
    some = masks.as_in_the_paper(X, 0.2, np.random.default_rng(0))
    rows = some.any(axis=1)
    np.testing.assert_array_equal(some[rows], everywhere[rows])
    assert rows.sum() / everywhere.any(axis=1).sum() == pytest.approx(0.2, abs=0.05)


def test_a_study_reports_the_errors_of_the_cells_that_it_hid(truth, empty_database):
    Path("mlruns").mkdir()
    shutil.copy(empty_database, "mlruns")
    overrides = [*TABLE, *SMALL, "protocol=imputation", "protocol.repeats=1", "protocol.folds=2"]
    result = api.run(api.configure(overrides), "out")
    cells, truth = pd.read_parquet("out/predictions.parquet"), truth.set_index("id")
    assert cells["label"].tolist() == [truth.at[e, c] for e, c in cells.iloc[:, :2].to_numpy()]
    assert set(result.by_column) == {"urea", "creatinine", "lactate"}
    errors = (cells["prediction"] - cells["label"]).abs()[cells["column"] == "creatinine"]
    in_sds = errors.mean() / truth["creatinine"].std()
    assert result.by_column["creatinine"]["mae"] == pytest.approx(in_sds, rel=0.05)
    assert result.metrics["coverage"] == cells["label"].between(cells["low"], cells["high"]).mean()
    creatinine, lactate = (result.by_column[name] for name in ("creatinine", "lactate"))
    assert creatinine["mae"] < 0.6 * creatinine["mean_mae"]
    assert lactate["mae"] > 0.9 * lactate["mean_mae"], "only the label or the truth could tell"
    assert json.loads(Path("out/result.json").read_text())["by_column"] == result.by_column
    figures = {path.name for path in Path("out").glob("*.png") if path.stat().st_size > 10_000}
    assert figures == {"errors.png", "one_patient.png", "latent_space.png"}


@pytest.mark.exhaustive
@pytest.mark.usefixtures("quick_store")
def test_the_mean_imputer_equals_its_own_baseline_under_the_papers_mask(truth):
    overrides = ["protocol=imputation", "imputer=mean", "protocol.mask=paper", "protocol.repeats=2"]
    result = api.run(api.configure([*TABLE, *overrides, "protocol.folds=2", "report=false"]), "out")
    assert result.metrics == {"mae": pytest.approx(result.constant_baseline["mae"])}
    assert (list(result.by_share), len(result.repeats)) == (["0.2", "0.3"], 4)


def test_impute_writes_the_table_back_in_its_own_words(truth, capsys):
    impute([*TABLE, *SMALL, "out=my (filled).csv", "draws=2"])
    given, filled, *draws = (
        pd.read_csv(name, dtype="str").replace("'=Day", "=Day")
        for name in ("t.csv", "my (filled).csv", "my (filled)_1.csv", "my (filled)_2.csv")
    )
    assert ",=Day" not in Path("my (filled).csv").read_text()
    limits = [f"{name}_{side}" for name in given.columns[1:4] for side in ("low", "high")]
    assert list(filled) == [*given, *limits]
    for table in (filled, *draws):
        pd.testing.assert_frame_equal(table[list(given)].where(given.notna()), given)
        assert table.isna().sum().sum() == given["died"].isna().sum() > 0
        assert (set(table["smoker"]), set(table["ward"])) == ({"Yes", "No"}, set(truth["ward"]))
    assert (filled["smoker"] == truth["smoker"])[given["smoker"].isna()].mean() > 0.8
    assert ((filled["ward"] == "Renal") == (truth["ward"] == "Renal"))[
        given["ward"].isna()
    ].mean() > 0.8
    low, high, gaps = (
        filled["urea_low"].astype(float),
        filled["urea_high"].astype(float),
        given["urea"].isna(),
    )
    assert truth["urea"].between(low, high)[gaps].mean() > 0.88
    assert (low == high).equals(~gaps)
    assert (draws[0]["urea"] != draws[1]["urea"])[gaps].mean() > 0.9
    assert f"Gaps filled: {given.iloc[:, :6].isna().sum().sum()}," in capsys.readouterr().out


@pytest.mark.exhaustive
def test_empty_rows_scarce_columns_limits_and_large_numbers_come_back_rightly(capsys):
    x = np.random.default_rng(0).normal(size=60).round(2)
    table = pd.DataFrame(
        {"egfr": 40 + 5 * x, "stamp": 1_700_000_000 + (9 * x).round()}, dtype=object
    )
    table.loc[5] = table.loc[6, "stamp"] = table.loc[8, "egfr"] = np.nan
    table.loc[7, ["egfr", "rare"]] = [">60", 7.3]
    table.to_csv("t.csv", index=False)
    impute(["dataset=table", "dataset.path=t.csv", "dataset.keep=[stamp]", *SMALL, "out=f.csv"])
    filled = pd.read_csv("f.csv")
    assert filled[["egfr", "stamp", "rare"]].count().tolist() == [60] * 3
    assert (filled["stamp_low"] < filled["stamp"]).iloc[[5, 6]].all()
    assert filled["egfr_low"].isna().tolist() == [row == 7 for row in range(60)]
    assert filled["rare_low"].dropna().tolist() == [7.3]
    assert "Too few values for an interval, or a sound fill: rare." in capsys.readouterr().out


@pytest.mark.exhaustive
@pytest.mark.usefixtures("quick_store")
def test_a_repeat_that_hides_nothing_is_passed_over(truth):
    truth[:20].to_csv("t.csv", index=False)
    study = [*TABLE, "protocol=imputation", "imputer=mean", "protocol.columns=[urea]"]
    assert api.run(api.configure(study), "out").metrics["mae"] > 0
    with pytest.raises(LacunaError, match="the mask hid no cell"):
        api.run(api.configure([*study, "protocol.mask=other_columns"]), "out")


def test_a_study_can_leave_the_categories_out():
    table = pd.DataFrame({"urea": [1.0], "sex": ["f"]})
    assert [list(ImputationStudy(categories=own)._chosen(table)) for own in (True, False)] == [
        ["urea", "sex"],
        ["urea"],
    ]


@pytest.mark.parametrize(
    ("setting", "in_filled_table", "in_draws", "notice"),
    [
        ("seed=0", False, True, "draws use the label, as Rubin's rules need, so they must not"),
        exhaustive(
            "use_label=true", True, True, "filled table uses the label, so it must not be used"
        ),
        exhaustive("use_label=false", False, False, "will be biased towards zero"),
    ],
)
def test_the_label_informs_the_draws_by_default_and_the_filled_table_on_request(
    truth, capsys, setting, in_filled_table, in_draws, notice
):
    impute([*TABLE, "imputer=mice", "out=f.csv", "draws=1", setting])
    gaps = pd.read_csv("t.csv")["lactate"].isna()
    for name, uses_label in [("f.csv", in_filled_table), ("f_1.csv", in_draws)]:
        correlation = pd.read_csv(name)["lactate"][gaps].corr(truth["died"][gaps])
        assert correlation > 0.6 if uses_label else abs(correlation) < 0.3
    assert notice in capsys.readouterr().out
    assert pd.read_csv("f.csv")["lactate_low"][gaps].isna().all()


@pytest.mark.exhaustive
def test_the_command_writes_the_draws_that_were_measured(truth, capsys):
    table = pd.read_csv("t.csv")[["urea", "lactate", "died"]].dropna(how="all")
    table.to_csv("t.csv", index=False)
    arguments = ["dataset=table", "dataset.path=t.csv", "imputer=mean", "draws=1", "seed=3"]
    impute([*arguments, "dataset.label=died", "out=f.csv"])
    [drawn] = draw_tables(table[["urea", "lactate"]], table["died"], 1, seed=3)
    np.testing.assert_allclose(pd.read_csv("f_1.csv")[list(drawn)], drawn)
    impute(["dataset=table", "dataset.path=t.csv", "imputer=mean", "draws=1", "out=g.csv"])
    assert "Name your analysis's outcome as dataset.label" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("event", "others", "setting"),
    [
        (20, [1, 2, 3, 6, 50, 62, 63], "task.positive=20"),
        exhaustive(4, [1, 2, 3, 5, 6, 7], "task.kind=auto"),
        exhaustive(6, [*range(6), *range(7, 12)], "task.kind=classes"),
        exhaustive("sent on", ["kept"], "task.kind=auto"),
    ],
)
def test_the_draws_take_an_outcomes_codes_as_classes(event, others, setting):
    rng, n = np.random.default_rng(0), 4000
    x = rng.normal(size=n).round(2)
    happened = x - 1 > rng.logistic(size=n)
    outcome = np.where(happened, event, rng.choice(others, n))
    gappy = np.where(rng.random(n) < 0.4, np.nan, x)
    pd.DataFrame({"x": gappy, "outcome": outcome}).to_csv("t.csv", index=False)
    table = ["dataset=table", "dataset.path=t.csv", "dataset.label=outcome", setting]
    impute([*table, "imputer=mean", "draws=3", "out=f.csv"])

    def slope(values):
        return Logit(happened, np.c_[values, np.ones(n)]).fit(disp=False).params[0]

    pooled = np.mean([slope(pd.read_csv(f"f_{number}.csv")["x"]) for number in (1, 2, 3)])
    assert pooled == pytest.approx(slope(x), rel=0.1)


@pytest.mark.exhaustive
def test_a_rare_class_of_the_label_informs_the_filled_table():
    ward = np.r_[np.repeat(range(12), 30), np.repeat([12, 13], 20)]
    x = np.select([ward == 12, ward == 13], [5, -5]) + np.random.default_rng(0).normal(size=400)
    x[::4] = np.nan
    pd.DataFrame({"x": x, "ward": ward}).to_csv("t.csv", index=False)
    table = ["dataset=table", "dataset.path=t.csv", "dataset.label=ward", "task.kind=classes"]
    impute([*table, "imputer=mice", "use_label=true", "out=f.csv"])
    fills = pd.read_csv("f.csv")[::4].groupby("ward")["x"].mean()
    assert fills[[12, 13]].tolist() == pytest.approx([5, -5], abs=1)


@pytest.mark.parametrize("mark", ["x", exhaustive("Y"), exhaustive("checked")])
def test_a_tick_box_keeps_its_blanks(mark, capsys):
    x = np.random.default_rng(0).normal(size=60).round(2)
    table = pd.DataFrame({"id": range(60), "x": x, "smoker": np.where(x > 0.5, mark, "")})
    table.assign(x=table["x"].mask(table.index % 5 == 0)).to_csv("t.csv", index=False)
    impute(["dataset=table", "dataset.path=t.csv", "imputer=mean", "draws=1", "out=f.csv"])
    for name in ("f.csv", "f_1.csv"):
        written = pd.read_csv(name, dtype=str, keep_default_na=False)
        assert written["smoker"].tolist() == table["smoker"].tolist()
        assert written["x"].ne("").all()
    assert "is left blank: smoker" in " ".join(capsys.readouterr().out.split())


@pytest.mark.exhaustive
def test_an_untidy_table_comes_back_as_standard_csv():
    Path("t.csv").write_text("Audit\nx;dose;n;note\n1,5;2 mg;-1;@a\n<0,5;4 mg;-999;+\nN/A;;-3;+\n")
    impute(
        [
            "dataset=table",
            "dataset.path=t.csv",
            "dataset.missing=[-999]",
            "imputer=mean",
            "out=f.csv",
        ]
    )
    rows = [line.split(",")[:4] for line in Path("f.csv").read_text().splitlines()[1:]]
    assert rows == [["1.5", "2", "-1", "'@a"], ["<0.5", "4", "-2", "+"], ["1", "3", "-3", "+"]]


@pytest.mark.exhaustive
def test_a_source_of_series_gives_its_summary_features():
    impute(["dataset.episodes=60", "imputer=mean", "out=f.csv"])
    filled = pd.read_csv("f.csv", index_col="episode_id")
    assert filled[["ethnicity", "fio2_mean", "ph_sd"]].notna().all(axis=None)
    assert set(filled["died_in_hospital"]) == {0, 1}
    assert filled["ph_mean"].between(7, 7.7).all()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("", "needs out=FILE.csv"),
        ("out=t.csv", "is the input"),
        exhaustive("out=nowhere/f.csv", "the folder nowhere does not exist"),
        exhaustive("out=f.csv imputer=locf", "needs series, which a table lacks"),
        exhaustive("out=f.csv imputer=none", "use imputer=gplvm or imputer=knn"),
        exhaustive("out=f.csv dataset.label=null use_label=true", "needs a label"),
        exhaustive("out=f.csv draws=1 task.positive=7", "task.positive must be"),
    ],
)
def test_what_impute_cannot_do_is_refused(truth, overrides, message):
    with pytest.raises(LacunaError, match=message):
        impute([*TABLE, *overrides.split()])
    assert not Path("f.csv").exists()


def test_a_value_is_carried_forward_and_never_back():
    events = pd.DataFrame(
        [
            (1, 0.0, "hr", 80.0),
            (1, 36, "hr", 100),
            (1, 24, "ph", 7.2),
            (1, 48, "ph", 7.4),
            (2, 5, "hr", 60),
        ],
        columns=["episode_id", "hour", "variable", "value"],
    )
    found = carried_forward(events).groupby(["episode_id", "variable"])["value"].agg(list)
    assert found[1, "hr"] == [80] * 36 + [100] * 13
    assert found[1, "ph"] == [7.2] * 24 + [7.4]
    assert (set(found[2, "hr"]), len(found)) == ({60}, 3)


@pytest.mark.exhaustive
@pytest.mark.parametrize("imputer", ["gplvm", "knn", "locf"])
def test_an_imputer_changes_a_prediction_run_and_survives_the_cache(cohort, imputer):
    common = ["model=linear", "model.C=1", "features=summary", "features.use=[series]"]
    cache = Cache(Path("cache"))
    overrides = [*common, f"imputer={imputer}", *(SMALL if imputer == "gplvm" else [])]
    first, again = (predictions(evaluate(cohort, *overrides, cache=cache)[1]) for _ in range(2))
    pd.testing.assert_series_equal(first, again)
    assert "imputer" in cache.reused
    assert (first - predictions(evaluate(cohort, *common)[1])).abs().max() > 1e-3

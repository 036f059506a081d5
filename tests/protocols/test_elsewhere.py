"""`lacuna validate` and `lacuna update`: a saved model at another site."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import lacuna
from lacuna import LacunaError
from lacuna.cli.elsewhere import update, validate
from lacuna.cli.predict import predict
from lacuna.config.elsewhere import build_elsewhere
from lacuna.core.progress import Stopwatch
from lacuna.protocols.validation import NOT_IN_TRAINING
from lacuna.scoring.storage import save_model
from tests import TESTS
from tests.awkward import exhaustive
from tests.helpers import predictions, stored_again, stored_runs, trained

FORMAT_1 = TESTS / "saved_models" / "format_1"


def hospital(seed, rows=300, older=0, shift=0):
    """Ids count the rows, as they would at any site. Age is the only cause of death."""
    rng = np.random.default_rng(seed)
    age, pulse = rng.normal(60 + older, 10, rows).round(2), rng.normal(80, 9, rows).round(1)
    died = rng.random(rows) < expit((age - 65) / 7 + shift)
    table = pd.DataFrame({"stay": range(1, rows + 1), "age": age, "pulse": pulse})
    return table.assign(sex=rng.choice(["f", "m"], rows), end=np.where(died, "died", "alive"))


def model_of(frame, *overrides, **settings):
    frame.to_csv("home.csv", index=False)
    settings = {"label": "end", "id": "stay"} | settings
    result = trained(lacuna.Table("home.csv", **settings), "model=linear", *overrides)
    result.model.run_id = "a" * 32
    result.model.origin.record_run({"_target_": "Table", **settings}, vars(result))
    return result


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("home"))
        return model_of(hospital(0))


def elsewhere(command, model, source, *overrides):
    """The command's result, without its files and MLflow."""
    source = lacuna.Table(source) if isinstance(source, pd.DataFrame) else source
    run = build_elsewhere(command, model, source, ["protocol.bootstrap_draws=5", *overrides])
    cohort = run.source.load_like(model.pipeline.task.window, model.intake.conventions)
    return run.protocol.run(model, run.outcome, cohort, run.source, Stopwatch())


def test_validation_scores_the_frozen_predictions_and_finds_what_changed(home):
    away = hospital(1, older=8)
    away["pulse"] = away["pulse"].mask(away.index % 2 == 0)
    result = elsewhere("validate", home.model, away)
    risks = home.model.score(lacuna.Table(away)).table["prediction"]
    np.testing.assert_array_equal(predictions(result), risks)
    assert result.metrics["auroc"] == pytest.approx(roc_auc_score(away["end"] == "died", risks))
    assert result.n == {"train": 240, "test": 300}
    assert result.parent["metrics"] == home.metrics
    for aim, point in result.operating_points.items():
        assert point["thresholds"] == home.operating_points[aim]["thresholds"]
    then = hospital(0).set_index("stay").drop(predictions(home).index)
    spread = np.sqrt((then["age"].var(ddof=0) + away["age"].var(ddof=0)) / 2)
    difference = (away["age"].mean() - then["age"].mean()) / spread
    assert result.differences["age"]["difference"] == pytest.approx(difference)
    assert result.differences["pulse"]["missing"] == 0.5
    assert result.differences["sex=f"]["mean"] == pytest.approx((away["sex"] == "f").mean())
    moved = risks.mean() - home.model.score(then).table["prediction"].mean()
    assert result.causes["age"]["shift"] == pytest.approx(moved, abs=0.03)
    assert abs(result.causes["pulse"]["shift"]) < 0.01 < result.causes["age"]["gain"]


def test_the_training_rows_are_left_out_under_any_ids(home):
    renumbered = hospital(0).assign(stay=lambda table: table["stay"] + 5000)
    result = elsewhere("validate", home.model, renumbered)
    assert result.attrition[NOT_IN_TRAINING] == 60
    assert result.metrics == pytest.approx(home.metrics)


def test_a_training_patients_later_stay_is_left_out_unless_the_ids_are_others():
    ids = np.arange(300) * 7 + 90_000
    model = model_of(hospital(0).assign(mrn=ids), "protocol=cv", patient="mrn").model
    away = hospital(1).assign(mrn=ids + 7 * 200)
    assert elsewhere("validate", model, away).n["test"] == 200
    with pytest.raises(LacunaError, match=r"going by their ids.*other_patients=true"):
        elsewhere("validate", model, away.assign(mrn=ids))
    stated = elsewhere("validate", model, away, "protocol.other_patients=true")
    assert stated.n["test"] == 300


@pytest.mark.exhaustive
def test_other_patients_with_the_same_few_values_are_kept():
    def coarse(seed):
        return hospital(seed).drop(columns="pulse").round({"age": -1})

    assert elsewhere("validate", model_of(coarse(0)).model, coarse(1)).n["test"] == 300


def test_labels_in_other_words_need_their_event_and_never_flip(home):
    away = hospital(1)
    coded = away.assign(end=np.where(away["end"] == "died", 1, 2))
    with pytest.raises(LacunaError, match=r"task\.positive"):
        elsewhere("validate", home.model, coded)
    found = elsewhere("validate", home.model, coded, "task.positive=1").predictions["label"]
    assert found.tolist() == (away["end"] == "died").tolist()
    with pytest.raises(LacunaError, match="these labels hold"):
        elsewhere("validate", home.model, away.assign(end=np.resize(["a", "b", "c"], 300)))


def test_an_update_mends_the_calibration_and_leaves_its_parent_alone(home):
    away, later = hospital(1, shift=-1.5), lacuna.Table(hospital(2, 2000, shift=-1.5))
    before = home.model.score(later).table["prediction"]
    result = elsewhere("update", home.model, away)
    assert result.metrics["brier"] < result.parent["metrics_here"]["brier"] - 0.02
    assert home.model.score(later).table["prediction"].equals(before)
    after = stored_again(result.model).score(lacuna.Table(later.path, id="stay")).table
    line = result.update["intercept"] + result.update["slope"] * logit(before)
    np.testing.assert_allclose(after["prediction"], expit(line), atol=1e-9)
    assert after["prediction"].mean() == pytest.approx(
        (later.path["end"] == "died").mean(), abs=0.03
    )
    with pytest.raises(LacunaError, match="learned from all of these patients"):
        elsewhere("validate", result.model, away)


def test_a_folds_own_labels_move_none_of_its_updated_predictions(home):
    away = hospital(1, 150)
    first = elsewhere("update", home.model, away, "protocol.folds=2").predictions
    own = (first["fold"] == 1).to_numpy()
    away.loc[own, "end"] = away.loc[own, "end"].map({"died": "alive", "alive": "died"})
    second = elsewhere("update", home.model, away, "protocol.folds=2").predictions
    assert first["prediction"][own].equals(second["prediction"][own])
    assert not first["prediction"][~own].equals(second["prediction"][~own])


@pytest.mark.parametrize("kind", [exhaustive("number"), exhaustive("classes")])
def test_a_number_and_several_classes_are_updated_too(kind):
    def site(seed, shift):
        table = hospital(seed)
        days = (table["age"] + np.random.default_rng(seed + 9).normal(shift, 9, 300)).round(1)
        bands = pd.cut(days, [-np.inf, 55, 65, np.inf], labels=["home", "rehab", "ward"])
        return table.assign(end=days if kind == "number" else bands)

    model, later = model_of(site(0, 0)).model, site(2, 10)
    updated = elsewhere("update", model, site(1, 10)).model
    errors = [
        run.target.row_errors(*run.arrays()).mean()
        for run in (elsewhere("validate", each, later) for each in (model, updated))
    ]
    assert errors[1] < 0.85 * errors[0]


def test_the_cohort_rules_are_the_runs_but_its_files_settings_are_not(home):
    origin = replace(home.model.origin)
    run = {"_target_": "x.Mimic4", "path": "/data", "min_age": 65, "units": ["medical"]}
    origin.record_run(run | {"sheet": 2, "decimal": "comma", "label": "end"}, vars(home))
    model = replace(home.model, origin=origin)
    eicu = build_elsewhere("validate", model, lacuna.Eicu(path=".", units=None), []).source
    assert (eicu.path, eicu.min_age, eicu.units) == (".", 65, None)
    table = build_elsewhere("validate", model, lacuna.Table("t.csv"), []).source
    assert (table.label, table.sheet, table.decimal) == ("end", None, None)


@pytest.mark.usefixtures("quick_store")
def test_the_commands_write_runs_that_name_their_parent(home, capsys):
    save_model(home.model, Path("model"))
    hospital(1, 150, older=8, shift=-1).assign(note="<b>").to_csv("away.csv", index=False)
    shared = ["dataset.path=away.csv", "protocol.bootstrap_draws=5"]
    validate(["run=model", *shared, "hydra.run.dir=frozen"])
    assert "Most unlike the training patients: age (+0." in capsys.readouterr().out
    assert "Which variables account for the change" in Path("frozen/report.html").read_text()
    assert not Path("frozen/model").exists()
    update(["run=model", *shared, "hydra.run.dir=updated", "protocol.folds=2"])
    assert "How the model was updated" in Path("updated/report.html").read_text()
    results = [json.loads(Path(f, "result.json").read_text()) for f in ("frozen", "updated")]
    for result, run in zip(results, stored_runs(), strict=True):
        assert result["parent"]["run_id"] == run.data.tags["parent_model_run"] == "a" * 32
        assert run.data.metrics["test_auroc"] == result["metrics"]["auroc"]
    predict([f"run={results[1]['run_id']}", "dataset.path=away.csv", "out=risks.csv"])
    deaths = (pd.read_csv("away.csv")["end"] == "died").sum()
    assert pd.read_csv("risks.csv")["prediction"].sum() == pytest.approx(deaths, abs=0.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("dataset.path=t.csv", "needs run=ID"),
        ("run=model", "needs the new data"),
        ("run=model dataset.path=t.csv out=x.csv", "hydra.run.dir=FOLDER"),
        ("run=model dataset.path=t.csv task.hour=12", "comes from the saved run"),
        ("run=model dataset.path=t.csv model=linear", "comes from the saved run"),
        exhaustive("run=model dataset.path=t.csv protocol.folds=3", "protocol.folds"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(home, arguments, message):
    save_model(home.model, Path("model"))
    Path("t.csv").touch()
    with pytest.raises(LacunaError, match=message):
        validate(arguments.split())


def test_a_model_of_the_first_format_takes_its_settings_from_its_run():
    shutil.copytree(FORMAT_1 / "logistic_knn", "run/model")
    run_id = json.loads(Path("run/model/lacuna.json").read_text())["run_id"]
    figures = {key: {} for key in ["metrics", "intervals", "operating_points"]}
    summary = {"run_id": run_id, "n": {"train": 9}, "predicts": "end", **figures}
    Path("run/result.json").write_text(json.dumps(summary))
    Path("run/config.yaml").write_text("dataset: {_target_: x.Table, path: old.csv, label: end}")
    new = pd.read_csv(FORMAT_1 / "patients.csv")
    result = elsewhere("validate", lacuna.load_model("run"), new.assign(end=new.index % 2))
    assert result.n == {"train": 9, "test": len(new)}
    assert any("kept no record of its training patients" in line for line in result.notices)


@pytest.mark.exhaustive
@pytest.mark.usefixtures("quick_store")
def test_a_physionet_model_is_updated_on_eicu_and_then_scores_it(physionet_folder):
    source = lacuna.PhysioNet2012(path=str(physionet_folder), test=[])
    model = lacuna.run_experiment(source, model="linear", features="summary").model
    eicu = lacuna.Eicu(path=str(physionet_folder.parent / "eicu-demo"))
    frozen, updated = lacuna.validate_model(model, eicu), lacuna.update_model(model, eicu)
    assert frozen.n["test"] == updated.n["test"] == 919
    assert frozen.metrics["auroc"] > 0.7
    assert updated.metrics["observed_to_expected"] == pytest.approx(1, abs=0.1)
    assert len(lacuna.load_model(updated.run_id).score(eicu).table) > 919

"""`lacuna validate` and `lacuna update`: a saved model at another site."""

import json
import shutil
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import lacuna
from lacuna import LacunaError, api, notebook
from lacuna.cli.elsewhere import update, validate
from lacuna.cli.predict import predict
from lacuna.config.elsewhere import build_elsewhere
from lacuna.config.objects import as_config
from lacuna.core.conventions import Conventions
from lacuna.core.files import content_digest
from lacuna.core.progress import Stopwatch
from lacuna.core.record import add_to_record
from lacuna.pipeline.cache import Cache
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


@pytest.mark.exhaustive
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

    model = model_of(coarse(0)).model
    assert elsewhere("validate", model, coarse(1)).n["test"] == 300
    own = elsewhere("validate", model, coarse(0))
    assert any("are kept although a training patient" in notice for notice in own.notices)


@pytest.mark.exhaustive
def test_patients_without_numbers_are_no_copies_of_one_such_training_patient():
    def with_blanks(table, count):
        table.loc[: count - 1, ["age", "pulse"]] = np.nan
        return table

    model = model_of(with_blanks(hospital(0), 1), "protocol=cv").model
    for count in (1, 60):
        assert elsewhere("validate", model, with_blanks(hospital(1), count)).n["test"] == 300


@pytest.mark.exhaustive
def test_an_id_is_recognised_without_its_zeros_and_after_a_run_with_external_data():
    ids = np.arange(300) * 7 + 90_000
    hospital(2).assign(mrn=ids + 1).to_csv("second.csv", index=False)
    external = ["dataset@external=table", "external.path=second.csv", "external.label=end"]
    hospital(0).assign(mrn=[f"00{each}" for each in ids]).to_csv("home.csv", index=False)
    own = ["dataset=table", "dataset.path=home.csv", "dataset.label=end", "dataset.patient=mrn"]
    run = api.configure([*own, *external, "external.patient=mrn", "model=linear"])
    data = api.cohorts(run) | {"cache": Cache(), "clock": Stopwatch()}
    model = run.protocol.run(run.pipeline, keep_model=True, **data).model
    away = lacuna.Table(hospital(1).assign(mrn=ids + 7 * 200), label="end", patient="mrn")
    assert elsewhere("validate", model, away).n["test"] == 200


@pytest.mark.exhaustive
def test_labels_in_other_words_need_their_event_and_never_flip(home):
    away = hospital(1)
    coded = away.assign(end=np.where(away["end"] == "died", 1, 2))
    with pytest.raises(LacunaError, match=r"task\.positive"):
        elsewhere("validate", home.model, coded)
    found = elsewhere("validate", home.model, coded, "task.positive=1")
    assert found.predictions["label"].tolist() == (away["end"] == "died").tolist()
    assert found.question == home.question | {"event": "1 (or yes)"}
    with pytest.raises(LacunaError, match="these labels hold"):
        elsewhere("validate", home.model, away.assign(end=np.resize(["a", "b", "c"], 300)))


def test_an_update_mends_the_calibration_and_leaves_its_parent_alone(home):
    away, later = hospital(1, shift=-1.5), lacuna.Table(hospital(2, 2000, shift=-1.5))
    before = home.model.score(later).table["prediction"]
    result = elsewhere("update", home.model, away)
    assert result.metrics["brier"] < result.parent["metrics_here"]["brier"] - 0.02
    assert not any("Keep the frozen model" in notice for notice in result.notices)
    assert home.model.score(later).table["prediction"].equals(before)
    after = stored_again(result.model).score(lacuna.Table(later.path, id="stay")).table
    line = result.update["intercept"] + result.update["slope"] * logit(before)
    np.testing.assert_allclose(after["prediction"], expit(line), atol=1e-9)
    assert after["prediction"].mean() == pytest.approx(
        (later.path["end"] == "died").mean(), abs=0.03
    )
    with pytest.raises(LacunaError, match="learned from all of these patients"):
        elsewhere("validate", result.model, away)


@pytest.mark.exhaustive
def test_an_update_that_does_harm_says_so(home):
    result = elsewhere("update", home.model, hospital(8, 40), "protocol.folds=2")
    assert result.metrics["brier"] > result.parent["metrics_here"]["brier"]
    assert any("Keep the frozen model" in notice for notice in result.notices)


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


@dataclass
class Database(lacuna.Source):
    """A source of the user's own. Its plausible ranges make it pass for a published database."""

    table: pd.DataFrame
    outcomes = ("died_in_hospital",)

    def load(self, window):
        table = self.table.set_index("stay").rename_axis("episode_id")
        return lacuna.Cohort(
            table[[]].assign(patient_id=table.index),
            table.drop(columns="end"),
            (table[["end"]] == "died").set_axis(self.outcomes, axis="columns").astype(float),
            conventions=Conventions(ranges={"age": (0, 120)}),
        )


def test_a_tables_model_takes_its_labels_from_a_databases_task(home):
    away = hospital(1)
    result = elsewhere("validate", home.model, Database(away), "task=mortality")
    assert result.predictions["label"].tolist() == (away["end"] == "died").tolist()
    assert (result.predicts, result.question["outcome"]) == (
        "died_in_hospital",
        "death in hospital",
    )


@pytest.mark.exhaustive
@pytest.mark.parametrize("ends", [np.arange(300) / 7, np.arange(300) % 3])
def test_an_event_is_refused_for_a_model_of_a_number_or_of_several_classes(ends):
    model = model_of(hospital(0).assign(end=ends)).model
    with pytest.raises(LacunaError, match="the model does not predict one"):
        elsewhere("validate", model, hospital(1).assign(end=np.arange(300) % 3), "task.positive=2")


@pytest.mark.exhaustive
def test_a_database_supplies_a_descriptor_in_any_capitals():
    model, away = model_of(hospital(0).rename(columns={"age": "Age"})).model, hospital(1)
    result = elsewhere("validate", model, Database(away.drop(columns="pulse")), "task=mortality")
    risks = model.score(lacuna.Table(away.assign(pulse=np.nan))).table["prediction"]
    np.testing.assert_allclose(predictions(result), risks)
    assert "These data do not record pulse, so all have a gap there." in result.notices


def ward(seed, *more):
    """Writes a site's stays and measurements. The `more` rows are those of its first stay."""
    stays, rng = hospital(seed, 100).assign(left=np.arange(100) + 10), np.random.default_rng(seed)
    lactate = rng.lognormal(size=100).round(2).astype(str)
    values = pd.DataFrame({"stay": stays["stay"], "variable": "lactate", "value": lactate})
    values.loc[::9, "value"] = "not run"
    extra = pd.DataFrame([(stay, *row) for stay, *row in more], columns=values.columns)
    stays.iloc[::-1].to_csv(f"stays{seed}.csv", index=False)
    pd.concat([values, extra]).assign(time=20).to_csv(f"values{seed}.csv", index=False)
    return f"stays{seed}.csv", f"values{seed}.csv"


@pytest.mark.exhaustive
def test_events_are_read_as_for_predict_and_no_rare_variable_is_named():
    settings = {"label": "end", "id": "stay", "end": "left", "missing": {"lactate": ["not run"]}}
    source = lacuna.Events(*ward(0), **settings)
    trained_run = trained(source, "model=linear", "features=summary", "task.hour=24")
    model = trained_run.model
    model.origin.record_run({"_target_": "Events", **settings}, vars(trained_run))
    unreadable = [(stay, "dose", stay if stay < 40 else "held") for stay in range(1, 41)]
    away = lacuna.Events(*ward(1, (50, "call Ann Lee", 1), *unreadable))
    result = elsewhere("validate", model, away)
    risks = model.score(away).table["prediction"]
    np.testing.assert_allclose(predictions(result), risks.loc[range(15, 101)])
    assert "Variables that the model does not use: rare variables, dose." in result.notices


@pytest.mark.exhaustive
def test_a_descriptor_and_a_series_of_one_name_are_compared_apart():
    def site(seed):
        stays, values = map(pd.read_csv, ward(seed))
        values = values[values["value"] != "not run"].assign(variable="pulse")
        return lacuna.Events(stays, values, label="end", id="stay", end="none", drop=["left"])

    settings = {"task.hour": 24, "protocol.bootstrap_draws": 5}
    run = notebook._experiment(site(0), {"model": "linear", "features": "summary"}, settings)
    data = api.cohorts(run) | {"cache": Cache(), "clock": Stopwatch()}
    model = run.protocol.run(run.pipeline, keep_model=True, **data).model
    for profile in (model.origin.profile, None):  # A model of format 1 has none.
        model.origin.profile = profile
        found = elsewhere("validate", model, site(1)).differences
        assert found["pulse"]["mean"] == pytest.approx(hospital(1, 100)["pulse"].mean())
        assert found["pulse (series)"]["missing"] == pytest.approx(0.12)


def test_a_column_that_only_the_run_named_is_refused_with_its_setting(home):
    with pytest.raises(LacunaError, match=r"'stay', which the model's run had as dataset\.id"):
        elsewhere("validate", home.model, hospital(1).drop(columns="stay"))
    with pytest.raises(LacunaError, match="no column 'puls'"):
        elsewhere("validate", home.model, lacuna.Table(hospital(1), missing={"puls": [0]}))


def test_a_rule_that_the_run_turned_off_stays_off_and_each_database_has_its_descriptors(home):
    def source_for(run, source):
        origin = replace(home.model.origin)
        origin.record_run(run, vars(home))
        return build_elsewhere("validate", replace(home.model, origin=origin), source, []).source

    everyone = {"_target_": "x.Diabetes130", "diagnoses": None}
    assert source_for(everyone, lacuna.Diabetes130()).diagnoses is None
    few = {"_target_": "x.Mimic3", "descriptors": ["insurance"], "variables": ["capillary_refill"]}
    eicu = source_for(few, lacuna.Eicu(path="."))
    assert (eicu.descriptors, eicu.variables) == (None, None)

    class Clinic(lacuna.Source):
        load = Database.load

        def __init__(self, town):
            self.folder = f"records/{town}"

    assert source_for(as_config(Clinic("home")), Clinic("away")).folder == "records/away"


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


def test_a_wrong_object_is_refused_in_one_line(home):
    class LongStay(lacuna.Task):
        def labels(self, cohort):
            return cohort.outcomes["days"] > 7

    with pytest.raises(LacunaError, match=r"a result's \.model.*not Result"):
        lacuna.validate_model(home, hospital(1))
    with pytest.raises(LacunaError, match=r"an instance of lacuna\.Task"):
        lacuna.validate_model(home.model, hospital(1), task=LongStay)
    pipeline = copy(home.model.pipeline)
    pipeline.task = LongStay()
    with pytest.raises(LacunaError, match=r"LongStay needs 'days'.*task=label"):
        elsewhere("validate", replace(home.model, pipeline=pipeline), hospital(1))


def test_the_models_own_run_is_never_replaced(home):
    save_model(home.model, Path("run/model"))
    Path("run/result.json").write_text("{}")
    Path("t.csv").touch()
    add_to_record(Path("run/result.json"), content_digest(Path("run/result.json")))
    add_to_record(Path("run/model"), content_digest(Path("run/model")))
    with pytest.raises(LacunaError, match=r"model's own run.*another hydra\.run\.dir"):
        validate(["run=run", "dataset.path=t.csv", "hydra.run.dir=run"])
    with pytest.raises(LacunaError, match="give another folder"):
        lacuna.update_model("run", hospital(1), folder="run")


def test_a_model_of_the_first_format_takes_its_settings_from_its_run():
    shutil.copytree(FORMAT_1 / "logistic_knn", "run/model")
    run_id = json.loads(Path("run/model/lacuna.json").read_text())["run_id"]
    figures = {name: {} for name in ("metrics", "intervals", "operating_points")}
    summary = {"run_id": run_id, "n": {"train": 9}, "predicts": "end", **figures}
    Path("run/result.json").write_text(json.dumps(summary))
    Path("run/config.yaml").write_text("dataset: {_target_: x.Table, path: old.csv, label: end}")
    new = pd.read_csv(FORMAT_1 / "patients.csv")
    result = elsewhere("validate", lacuna.load_model("run"), new.assign(end=new.index % 2))
    assert result.n == {"train": 9, "test": len(new)}
    assert result.question["time"] == "once all of a row's predictors are known"
    assert any("kept no record of its training patients" in line for line in result.notices)


@pytest.mark.exhaustive
def test_an_updated_model_of_the_first_format_still_cannot_know_its_first_patients():
    new = pd.read_csv(FORMAT_1 / "patients.csv").sample(60, replace=True, random_state=0)
    new = new.reset_index(drop=True).assign(id=range(60), age=range(30, 90), end=[0, 1] * 30)
    model = lacuna.load_model(FORMAT_1 / "logistic_knn")
    updated = elsewhere("update", model, lacuna.Table(new[:-6], label="end"), "protocol.folds=2")
    result = elsewhere("validate", stored_again(updated.model), lacuna.Table(new, label="end"))
    assert result.n["test"] == 6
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

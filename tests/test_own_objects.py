"""A user's own data frame, estimator, source, task, outcome or encoder runs like Lacuna's own."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import lacuna
from lacuna import LacunaError
from lacuna.evaluation.metrics import LOWER_IS_BETTER, brier
from lacuna.imputers.mean import MeanImputer
from lacuna.models.linear import Linear
from lacuna.models.naive_bayes import NaiveBayes
from lacuna.protocols.result import Result
from tests.awkward import exhaustive
from tests.helpers import predictions, stored_runs, write_table

pytestmark = pytest.mark.usefixtures("quick_store")
QUICK = {"protocol.bootstrap_draws": 20}
BY_WEIGHT = make_pipeline(make_column_transformer(("passthrough", ["kg"])), LogisticRegression())


@pytest.fixture
def frame():
    write_table()
    return pd.read_csv("table.csv")


def run(source, settings=(), **parts):
    return lacuna.run_experiment(source, settings=QUICK | dict(settings), folder="out", **parts)


def assert_saved_model_agrees(result, episodes, *own_classes):
    trusted = [f"{kind.__module__}.{kind.__name__}" for kind in own_classes]
    found = lacuna.load_model(result.run_id, trusted).score(episodes).table["prediction"]
    np.testing.assert_allclose(found[predictions(result).index], predictions(result), atol=1e-6)


def test_a_data_frame_gives_its_files_result(frame):
    from_file = run(lacuna.Table("table.csv", label="died"), model="linear")
    from_frame = run(frame, label="died", model="linear")
    assert from_frame.metrics == from_file.metrics
    assert from_frame.data_fingerprint == from_file.data_fingerprint
    assert str(frame.loc[0, "noise"]) not in Path("out/config.yaml").read_text()


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(n_estimators=5),
        exhaustive(make_pipeline(KNNImputer(), StandardScaler(), LogisticRegression())),
    ],
)
def test_an_estimator_is_evaluated_tracked_saved_and_scored(frame, model):
    result = run(frame, label="died", model=model)
    [tracked] = stored_runs()
    assert tracked.data.metrics["test_auroc"] == result.metrics["auroc"] > 0.6
    assert tracked.info.run_name == f"{type(model).__name__} on table, label"
    assert tracked.data.params["model._target_"].endswith(type(model).__name__)
    assert result.model.pipeline.preprocessing.imputer is None
    assert not hasattr(model, "classes_")
    assert_saved_model_agrees(result, lacuna.Table(frame))
    assert run(frame, label="died", model=model).metrics == result.metrics


@pytest.mark.parametrize("imputer", [exhaustive(None), SimpleImputer()])
def test_an_estimator_predicts_as_it_does_in_scikit_learn(frame, imputer):
    frame, model = frame[["lactate", "died"]], LogisticRegression(C=0.1)
    result = run(frame, {"scaling.clip": None}, label="died", model=model, imputer=imputer)
    held_out = predictions(result).index - 1
    train = frame.drop(held_out)
    reference = make_pipeline(StandardScaler(), SimpleImputer(), clone(model))
    reference.fit(train[["lactate"]], train["died"])
    expected = reference.predict_proba(frame.loc[held_out, ["lactate"]])[:, 1]
    np.testing.assert_allclose(predictions(result), expected, atol=1e-4)


def test_a_pipeline_gets_the_table_by_name_and_in_its_own_units(frame):
    frame["age"], frame["ward"] = (frame["age"] * 10 + 60).round(), frame.index % 3 * 5
    frame.loc[::7, "sex"] = None
    columns = make_column_transformer(
        (FunctionTransformer(np.log), ["age"]),
        (SimpleImputer(add_indicator=True), ["lactate"]),
        (OneHotEncoder(), ["sex", "ward"]),
    )
    pipeline = make_pipeline(columns, LogisticRegression(tol=1e-9))
    model = GridSearchCV(pipeline, {"logisticregression__C": [0.01, 1]}, cv=2)
    result = run(frame, label="died", model=model)
    held_out = predictions(result).index - 1
    reference = clone(model).fit(frame.drop(held_out), frame["died"].drop(held_out))
    expected = reference.predict_proba(frame.loc[held_out])[:, 1]
    np.testing.assert_allclose(predictions(result), expected, atol=1e-5)
    assert_saved_model_agrees(result, lacuna.Table(frame))
    assert result.model.score(frame, explain=True).effects.abs().mean().idxmax() == "lactate"


@pytest.mark.exhaustive
def test_a_regressor_predicts_a_number_under_cross_validation(frame):
    model = RandomForestRegressor(n_estimators=3)
    result = run(frame, {"protocol.folds": 2}, label="noise", model=model, protocol="cv")
    assert list(result.metrics) == ["mae"]
    assert "outcome_low" in result.model.score(frame).table


@pytest.mark.exhaustive
def test_lacunas_own_estimators_keep_their_settings_and_defaults(frame):
    by_name = run(frame, {"model.C": 0.5}, label="died", model="linear")
    assert run(frame, label="died", model=Linear(C=0.5)).metrics == by_name.metrics
    result = run(frame, label="died", model=NaiveBayes(imputer=MeanImputer()))
    assert isinstance(result.model.pipeline.preprocessing.imputer_, MeanImputer)


def test_a_tasks_defaults_reach_a_source_object_unless_it_has_its_own(made_up, monkeypatch):
    monkeypatch.setattr("lacuna.api.eligible_cohort", lambda experiment: experiment.source)
    given = lacuna.Mimic4(path=made_up[0], descriptors=("age",))
    source = lacuna.load_cohort(given, task="readmission")
    assert (source.diagnoses, source.descriptors) == (["heart_failure"], ["age"])
    assert given.diagnoses is None


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"label": None}, "needs a data set with a label"),
        ({"model": RandomForestClassifier}, "give an instance"),
        exhaustive({"model": len}, "not a scikit-learn estimator"),
        exhaustive({"model": LinearSVC()}, "CalibratedClassifierCV"),
        exhaustive({"model": RandomForestRegressor()}, "needs a classifier"),
        ({"model": LogisticRegression(C=-1)}, "model: .*'C' parameter"),
        exhaustive({"model": LogisticRegression(), "imputer": "none"}, "cannot take gaps"),
        exhaustive(
            {"model": make_pipeline(SimpleImputer(copy=3), LogisticRegression())}, "not be fitted"
        ),
        ({"model": BY_WEIGHT}, "the columns age, lactate, noise, sex$"),
        exhaustive({"model": BY_WEIGHT, "settings": {"scaling.clip": 2}}, "in their own units"),
        exhaustive({"model": "linear", "imputer": LogisticRegression()}, "is no imputer"),
        ({"model": Linear(), "settings": {"model.C": 1}}, "would be ignored"),
        ({"task": 48}, "subclass of lacuna.Task"),
        exhaustive({"features": 5}, "features must be"),
    ],
)
def test_a_part_that_cannot_work_is_refused(frame, parts, message):
    with pytest.raises(LacunaError, match=message):
        run(frame, **{"label": "died"} | parts)


class Clinic(lacuna.Source):
    episode_noun = "visits"

    def load(self, window):
        rng, ids = np.random.default_rng(0), pd.RangeIndex(200, name="episode_id")
        age = rng.normal(size=200)
        share = expit(age + rng.normal(size=200))
        return lacuna.Cohort(
            episodes=pd.DataFrame({"patient_id": ids // 2}, ids),
            descriptors=pd.DataFrame({"age": age}, ids).mask(rng.random((200, 1)) < 0.1),
            outcomes=pd.DataFrame({"label": share}, ids),
        )


def test_a_source_of_one_class_runs_end_to_end():
    result = run(Clinic(), model="linear")
    assert result.metrics["mae"] < 0.9 * result.constant_baseline["mae"]
    assert "visits: 160 for training, 40 held out" in repr(result)
    assert_saved_model_agrees(result, Clinic())


class Share(lacuna.Number):
    """An outcome between 0 and 1, which is fitted as log odds."""

    name = "share"

    def encode(self, labels):
        return logit(labels)

    def decode(self, encoded):
        return expit(encoded)

    def metrics(self, folds=None):
        return {"brier": brier, **super().metrics()}


class PredictShare(lacuna.Task):
    outcome = Share()

    def labels(self, cohort):
        return cohort.outcomes["label"]


@pytest.mark.parametrize("model", ["linear", exhaustive("lightgbm")])
def test_a_kind_of_outcome_of_one_class_runs_end_to_end(model):
    result = run(Clinic(), task=PredictShare(), model=model)
    assert list(result.metrics) == ["brier", "mae"]
    assert result.metrics["brier"] < 0.8 * result.constant_baseline["brier"]
    assert "Brier score" in Path("out/report.html").read_text()
    assert isinstance(Result.read(Path("out")).target, Share)
    assert_saved_model_agrees(result, Clinic(), Share, PredictShare)
    extreme = result.model.score(pd.DataFrame({"age": [-3.0, 3.0]})).table
    assert extreme[["outcome_low", "outcome_high"]].stack().between(0, 1).all()


@pytest.mark.parametrize(
    ("labels_of", "metric"),
    [
        (lambda share: (share > 0.5).astype("boolean").mask(share < 0.2), "auroc"),
        exhaustive(lambda share: (share > 0.5) * 1.0, "auroc"),
        exhaustive(lambda share: pd.cut(share, 3, labels=["low", "middle", "high"]), "mc_auroc"),
        (lambda share: (share * 50).astype(int), "mae"),
        exhaustive(lambda share: share.mask(share < 0.2), "mae"),
    ],
)
@pytest.mark.exhaustive
def test_a_tasks_labels_decide_the_kind_of_outcome_and_their_gaps_are_left_out(labels_of, metric):
    class Own(lacuna.Task):
        def labels(self, cohort):
            return labels_of(cohort.outcomes["label"])

    result = run(Clinic(), {"report": False, "save_model": False}, task=Own(), model="linear")
    assert result.main_metric == metric
    assert sum(result.n.values()) == Own().labels(Clinic().load(None)).count()


def test_a_new_main_metric_must_say_which_way_is_better():
    class Squared(lacuna.Number):
        def metrics(self, folds=None):
            return {"squared_error": brier}

    class Declared(Squared):
        lower_is_better = ("declared_error",)

        def metrics(self, folds=None):
            return {"declared_error": brier}

    task = PredictShare()
    task.outcome = Squared()
    with pytest.raises(LacunaError, match=r"Squared\.lower_is_better"):
        run(Clinic(), task=task, model="linear")
    assert Declared().main_metric in LOWER_IS_BETTER


class Squares(lacuna.Encoder):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return np.nan_to_num(X.numbers()) ** 2


def test_an_encoder_of_one_class_runs_end_to_end(frame):
    frame["died"] = frame["age"].abs() + frame.pop("noise") / 2 > 0.8
    result = run(frame, label="died", model=lacuna.EmbeddedModel(Squares(), Linear()))
    assert_saved_model_agrees(result, lacuna.Table(frame), Squares)
    assert (
        result.metrics["auroc"] > 0.75 > run(frame, label="died", model="linear").metrics["auroc"]
    )
    assert (
        max(result.contributions, key=lambda n: result.contributions[n]["observed"]) == "embedding"
    )


@dataclass
class DeathAtSeveralHours(lacuna.Task):
    hours: tuple = (6, 48)

    def samples(self, cohort):
        hours = np.tile(self.hours, len(cohort))
        return lacuna.Samples.at(cohort, cohort.ids.repeat(len(self.hours)), hours)

    def labels(self, cohort):
        return self.samples(cohort).spread(cohort.outcomes["died_in_hospital"]).astype(int)


def test_a_task_may_ask_for_several_predictions_of_an_episode(cohort):
    source, task = lacuna.Simulated(episodes=120), DeathAtSeveralHours()
    result = run(source, task=task, model="linear", features="summary")
    table = result.predictions.set_index(["episode_id", "hour"])["prediction"]
    assert (table.groupby("episode_id").size() == 2).all()
    assert result.n["train"] + result.n["test"] == 2 * result.attrition["with a known outcome"]
    scored = result.model.score(source).table.set_index("hour", append=True)["prediction"]
    np.testing.assert_allclose(scored[table.index], table, atol=1e-6)
    early = task.observed(cohort).take(pd.Index([f"{cohort.ids[0]}@6.0"])).events
    expected = cohort.take(cohort.ids[:1]).window(0, 6).events
    assert early["value"].tolist() == expected["value"].tolist() != []


def test_the_package_shows_its_names_and_a_result_its_figures(frame):
    assert {"Table", "run_experiment", "load_model"} <= set(dir(lacuna))
    assert all(getattr(lacuna, name).__doc__ for name in dir(lacuna))
    result = run(frame, label="died", model="linear")
    result.notices.append("<b> is text")
    page = result._repr_html_()
    assert f"{result.metrics['auroc']:.3f}" in page
    assert "&lt;b&gt; is text" in page
    assert json.loads(Path("out/result.json").read_text())["run_id"] in repr(result.model)

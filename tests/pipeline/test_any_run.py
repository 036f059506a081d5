"""From an awkward file to held-out predictions and a model that scores new patients."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from lacuna import api
from lacuna.core.progress import Stopwatch
from lacuna.pipeline.cache import Cache
from lacuna.sources.tables.events import Events
from lacuna.sources.tables.table import Table
from tests.awkward import COLUMNS, examples, exhaustive, kinds, refused, seeds, table
from tests.helpers import QUICK, SMALL_AUTO, SMALL_GPLVM, trained

ROWS = 40
MODELS = {
    "linear": [*QUICK["linear"], "imputer=knn", "scaling.clip=null"],
    "lightgbm": [*QUICK["lightgbm"], "features=trends"],
    "epmd": QUICK["epmd"],
    "auto": [*SMALL_AUTO, "+model.head.folds=2"],
    "logistic": ["model=logistic"],
    "uncertain_naive_bayes": ["model=uncertain_naive_bayes", *SMALL_GPLVM],
    "csvm": ["model=csvm", *SMALL_GPLVM, "model.steps=1", "model.folds=3"],
}
LABELS = {
    "yes or no": np.arange(ROWS) % 2,
    "classes": np.array(["a", "b", "c"])[np.arange(ROWS) % 3],
    "number": np.linspace(-9e29, 9e29, ROWS),
}


def source_of(kinds, seed=0, label=LABELS["yes or no"], series=False, **columns):
    """With `series`, each column is measured twice at one time too, but never in episode 0."""
    X = pd.DataFrame(table(kinds, len(label), seed)).add_prefix("x").rename_axis("id")
    X.assign(label=label, **columns).to_csv("table.csv")
    settings = {"path": "table.csv", "id": "id", "label": "label", "decimal": "point"}
    if not series:
        return Table(**settings)
    long = X[1:].add_prefix("v").melt(ignore_index=False).dropna()
    long = pd.concat([long, long[::2].assign(value=long["value"][::2] / 2)]).assign(time=1)
    long.to_csv("events.csv")
    return Events(**settings, events_path="events.csv")


@pytest.mark.parametrize("model", [n if n == "epmd" else exhaustive(n) for n in MODELS])
def test_a_run_takes_every_kind_of_column(model):
    check_run(model, list(COLUMNS), 0, "yes or no", series=True)


@pytest.mark.exhaustive
@examples(3)
@given(st.sampled_from(list(MODELS)), kinds, seeds, st.sampled_from(list(LABELS)), st.booleans())
@example("linear", ["small", "one huge"], 0, "number", False)
def test_a_run_gives_right_predictions(model, kinds, seed, label, series):
    check_run(model, kinds, seed, label, series)


def check_run(model, kinds, seed, label, series):
    if label == "number" and model in ("logistic", "uncertain_naive_bayes", "csvm"):
        label = "classes"
    base = "ordinary" if model == "logistic" else "constant"  # it refuses if nothing varies
    source = source_of([base, *kinds], seed, LABELS[label], series)
    result = trained(source, *MODELS[model])
    new = result.model.request(source)[:3]
    numbers = new.select_dtypes(float).columns
    new.loc[1, numbers], new.loc[2, numbers] = np.nan, -9e29
    assert len(result.predictions) == ROWS / 5
    assert np.isfinite(list(result.metrics.values())).all()
    for scored in (result.predictions, result.model.score(new).table):
        predicted = scored.filter(like="probability" if label == "classes" else "prediction")
        assert predicted.size
        assert np.isfinite(predicted).all(axis=None)
        assert label == "number" or ((predicted >= 0) & (predicted <= 1)).all(axis=None)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kinds": ["empty"]}, "nothing is recorded"),
        ({"label": np.ones(ROWS)}, "only one value"),
        ({"label": [1]}, "only one value"),
        ({"label": [0, 1]}, "the split leaves 2 training and 0 held-out"),
        ({"label": np.arange(ROWS) == 0}, "one outcome|too few patients"),
    ],
)
def test_a_table_with_nothing_to_learn_is_refused(settings, message):
    with refused(message):
        trained(source_of(**{"kinds": ["ordinary"]} | settings), *QUICK["linear"])


def test_the_imputation_study_scores_only_columns_that_vary():
    cohort = source_of(["ordinary", "tiny", "constant", "empty"]).load()
    study = api.configure(["protocol=imputation", "imputer=mean", "protocol.repeats=1"])
    result = study.protocol.run(study.pipeline, cohort, Cache(), Stopwatch())
    assert set(result.predictions["column"]) == {"x0"}
    assert np.isfinite(list(result.metrics.values())).all()


def test_one_patient_cannot_be_split():
    source_of(["ordinary"], who=7)
    with refused("the split leaves 40 training and 0 held-out"):
        trained(Table(path="table.csv", id="id", label="label", patient="who"), *QUICK["linear"])

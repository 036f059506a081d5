"""The rules for results, each tried on every model through the whole pipeline."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_series_equal

from lacuna.core.errors import LacunaError
from lacuna.pipeline.state import to_state
from lacuna.scoring.storage import SavedCodec
from tests.awkward import exhaustive
from tests.helpers import QUICK, SMALL_GPLVM, evaluate, predictions, stored_again

CASES = {
    **QUICK,
    "stay": [*QUICK["epmd"], "task=length_of_stay"],
    "text": [
        *QUICK["embedded"],
        "model/graph=admission_text",
        "model.graph.least_words=50000",
        "features=summary",
    ],
    "gplvm": ["model=linear", *SMALL_GPLVM],
    "csvm": [
        "model=csvm", "model.steps=2", "model.folds=3", "features.max_variables=4", *SMALL_GPLVM,
        "imputer.correct=false",
    ],
    "hour24": [*QUICK["linear"], "task.hour=24", "features=summary"],
}  # fmt: skip
USUAL = ("epmd", "csvm")  # Between them, they have an encoder, an imputer and every other step.


@pytest.fixture(scope="module", params=[n if n in USUAL else exhaustive(n) for n in CASES])
def case(request, cohort):
    overrides = CASES[request.param]
    pipeline, result = evaluate(cohort, *overrides)
    assert predictions(result).nunique() > 5, "a constant would pass every test here"
    return overrides, pipeline, result


def altered(cohort, events, notes):
    """With other values in the chosen events and notes."""
    return replace(
        cohort,
        events=cohort.events.assign(value=cohort.events["value"].mask(events, 0.5)),
        notes=cohort.notes.assign(text=cohort.notes["text"].mask(notes, "pressors expired")),
    )


def test_held_out_labels_move_no_prediction(cohort, case):
    overrides, _, original = case
    expected = predictions(original)
    outcomes = cohort.outcomes.copy()
    outcomes.loc[expected.index, "died_in_hospital"] = 1 - outcomes["died_in_hospital"]
    outcomes.loc[expected.index, "days_to_discharge"] += 100
    _, result = evaluate(replace(cohort, outcomes=outcomes), *overrides)
    assert_series_equal(predictions(result), expected, check_exact=True)
    assert (result.validation, result.chosen) == (original.validation, original.chosen)
    for aim, point in result.operating_points.items():
        assert point["thresholds"] == original.operating_points[aim]["thresholds"]
    assert result.metrics != original.metrics


def test_records_after_the_prediction_time_move_no_prediction(cohort, case):
    overrides, pipeline, original = case
    expected = predictions(original)
    late = [records["hour"] > pipeline.task.hour for records in (cohort.events, cohort.notes)]
    assert all(mask.any() for mask in late)
    changed = altered(cohort, *late)
    only_late = pd.DataFrame({"episode_id": cohort.ids, "hour": 48.01, "variable": "x", "value": 1})
    _, result = evaluate(
        replace(changed, events=pd.concat([changed.events, only_late])), *overrides
    )
    assert_series_equal(predictions(result), expected, check_exact=True)


def test_records_before_the_prediction_time_do(cohort, case):
    _, pipeline, original = case
    expected = predictions(original)
    changed = altered(cohort, cohort.events["hour"] < 24, cohort.notes["hour"] < 24)
    assert (pipeline.predict(changed.take(expected.index)) - expected).abs().max() > 1e-3


def others_altered(cohort, others):
    return altered(cohort, *(r["episode_id"].isin(others) for r in (cohort.events, cohort.notes)))


def test_nothing_is_fitted_on_held_out_records(cohort, case):
    overrides, _, original = case
    expected = predictions(original)
    _, result = evaluate(others_altered(cohort, expected.index[5:]), *overrides)
    np.testing.assert_allclose(predictions(result).iloc[:5], expected.iloc[:5], rtol=1e-6)


def test_the_transductive_setting_does_fit_on_them_and_is_marked(cohort):
    overrides = [*QUICK["epmd"], "model.transductive=true"]
    _, result = evaluate(cohort, *overrides)
    _, changed = evaluate(others_altered(cohort, predictions(result).index[5:]), *overrides)
    assert result.transductive
    assert (predictions(result) - predictions(changed)).iloc[:5].abs().max() > 1e-4


def test_a_prediction_does_not_depend_on_who_else_is_scored(cohort, case):
    _, pipeline, original = case
    expected = predictions(original)
    for ids in [expected.index[::-1], *(expected.index[[row]] for row in range(5))]:
        np.testing.assert_allclose(pipeline.predict(cohort.take(ids)), expected[ids], rtol=1e-5)


def test_fitted_state_is_arrays_and_json(cohort, case):
    _, pipeline, original = case
    expected = predictions(original)
    _, arrays = to_state(pipeline, SavedCodec())
    assert not any(array.dtype.hasobject for array in arrays)
    restored = stored_again(pipeline).predict(cohort.take(expected.index))
    np.testing.assert_allclose(restored, expected, rtol=1e-5)


def test_the_same_seed_gives_the_same_numbers(cohort, case):
    overrides, _, original = case
    expected = predictions(original)
    assert_series_equal(predictions(evaluate(cohort, *overrides)[1]), expected, check_exact=True)


@pytest.mark.exhaustive
def test_the_models_seed_is_apart_from_the_splits(cohort):
    first, reseeded, resplit = (
        predictions(evaluate(cohort, *QUICK["epmd"], seed)[1])
        for seed in ("seed=0", "seed=1", "protocol.seed=1")
    )
    assert first.index.equals(reseeded.index)
    assert not first.equals(reseeded)
    assert not first.index.equals(resplit.index)


def test_a_sources_split_that_divides_a_patient_is_refused(cohort):
    episodes = cohort.episodes.assign(held_out=cohort.ids % 2 == 0)
    with pytest.raises(LacunaError, match="belong to patients in the training set"):
        evaluate(replace(cohort, episodes=episodes), "model=linear")

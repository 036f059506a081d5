from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from lacuna.core.errors import LacunaError
from lacuna.core.splits import stratified_sample
from lacuna.features.featuriser import Featuriser
from lacuna.models.linear import Linear
from lacuna.pipeline.cache import Cache
from lacuna.pipeline.pipeline import Pipeline
from tests.awkward import exhaustive
from tests.helpers import QUICK, evaluate, predictions

CURVE = [
    "protocol=learning_curve",
    "protocol.sizes=[40,80]",
    "protocol.repeats=2",
    "features=summary",
]


def spy(owner, name):
    return mock.patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


def test_each_point_is_a_fit_on_its_own_labels_alone(cohort):
    with spy(Pipeline, "fit_model") as fits, spy(Featuriser, "fit_transform") as label_free:
        pipeline, result = evaluate(cohort, "model=linear", *CURVE)
    assert label_free.call_count == 1
    *points, (_, blocks, every, _) = (call.args for call in fits.call_args_list)
    assert [len(labels) for _, _, labels, _ in points] == [40, 40, 80, 80]
    scored, scores = result.predictions.set_index("episode_id"), []
    for _, _, labels, patients in points:
        assert labels.index.isin(every.index).all()
        assert abs(labels.sum() - every.mean() * len(labels)) < 1
        head = Linear().fit(blocks.take(labels.index), labels, patients[labels.index])
        risks = head.predict_proba(blocks.take(scored.index))[:, 1]
        scores.append(roc_auc_score(scored["label"], risks))
    assert result.curve == [
        {
            "size": size,
            "mean": pytest.approx(np.mean(own)),
            "sd": pytest.approx(np.std(own, ddof=1)),
        }
        for size, own in [(40, scores[:2]), (80, scores[2:])]
    ]
    plain = evaluate(cohort, "model=linear", "features=summary")[1]
    assert predictions(result).equals(predictions(plain))
    assert pipeline.model_.out_of_fold_.shape == (len(every), 2)


@pytest.mark.exhaustive
def test_a_draw_is_the_same_for_any_model_seed_or_other_sizes(cohort):
    def draws(*overrides):
        return [each["fingerprint"] for each in evaluate(cohort, *CURVE, *overrides)[1].subsamples]

    first = draws("model=linear")
    assert len(set(first)) == 4
    assert draws(*QUICK["lightgbm"], "seed=3", "protocol.sizes=[80]") == first[2:]


@pytest.mark.parametrize("task", ["length_of_stay", exhaustive("discharge")])
@pytest.mark.exhaustive
def test_numbers_and_several_classes_have_curves_too(cohort, task):
    _, result = evaluate(cohort, "model=linear", *CURVE, f"task={task}", "protocol.sizes=null")
    assert [point["size"] for point in result.curve] == [50, 100]
    assert result.curve[-1]["mean"] == pytest.approx(result.metrics[result.main_metric], rel=0.2)


def test_a_size_past_the_training_labels_is_refused(cohort):
    with pytest.raises(LacunaError, match=r"5,000 needs more than the 2.. training labels"):
        evaluate(cohort, "model=linear", *CURVE, "protocol.sizes=[5000]")


def test_strata_get_their_shares_on_average_and_a_rare_outcome_enough_to_validate():
    rng, strata = np.random.default_rng(0), np.repeat([0, 1, 2], [700, 290, 10])
    counts = np.array(
        [np.bincount(strata[stratified_sample(strata, 50, rng)], minlength=3) for _ in range(400)]
    )
    assert (counts.sum(axis=1) == 50).all()
    np.testing.assert_allclose(counts.mean(axis=0), [35, 14.5, 0.5], atol=0.08)
    for rare in (strata == 2, strata != 2):
        rows = stratified_sample(rare, 50, rng)
        assert (len(set(rows)), (strata[rows] == 2).sum()) == (50, 3)


@pytest.mark.exhaustive
def test_tasks_share_a_transductive_embedding_though_one_lacks_some_labels(cohort):
    episodes = cohort.episodes.assign(held_out=cohort.patients % 4 == 0)
    days = cohort.outcomes["days_to_discharge"].mask(cohort.ids % 7 == 0)
    cohort = replace(
        cohort, episodes=episodes, outcomes=cohort.outcomes.assign(days_to_discharge=days)
    )
    cache, model = (
        Cache(Path("cache")),
        [*QUICK["epmd"], "model.transductive=true", "features=summary"],
    )
    for task in ("mortality", "length_of_stay"):
        evaluate(cohort, *model, f"task={task}", cache=cache)
    assert cache.reused.count("embedding") == 1

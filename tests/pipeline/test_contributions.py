"""What each variable adds to a prediction."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lacuna import api
from lacuna.core.progress import Stopwatch
from lacuna.pipeline.cache import Cache
from lacuna.pipeline.contributions import contributions
from lacuna.pipeline.steps import Encoding
from lacuna.tasks.label import Label
from tests.helpers import QUICK, evaluate


def test_a_test_that_few_have_moves_no_prediction_of_the_others(cohort):
    died = cohort.outcomes["died_in_hospital"] == 1
    values = np.random.default_rng(0).normal(size=len(cohort))
    rare = cohort.descriptors.assign(troponin=pd.Series(values, cohort.ids).where(died))
    overrides = [*QUICK["lightgbm"], "features=means", "protocol.test_share=0.5"]
    _, result = evaluate(replace(cohort, descriptors=rare), *overrides)
    assert result.contributions["troponin"]["missing"] == 0
    assert result.contributions["troponin"]["observed"] > 0.05


def test_a_linear_models_contributions_are_its_terms(cohort):
    pipeline = api.configure([*QUICK["epmd"], "features=summary"]).pipeline
    pipeline.task = Label(kind="number")
    sides = map(pipeline.task.observed(cohort).take, (cohort.ids[:250], cohort.ids[250:]))
    blocks = pipeline.preprocessing.fit_transform(*sides, Cache(), Stopwatch())
    pipeline.fit_model(blocks, cohort.outcomes["days_to_discharge"].dropna(), cohort.patients)
    X = blocks.matrix(dense=True)
    terms = pd.DataFrame((X - X.mean(axis=0)) * pipeline.model_.coef_).T
    columns = np.array([name for name, own in blocks.layout.items() for _ in own])
    place = list(pipeline.preprocessing.step(Encoding).encoder_.layout_).index("heart_rate")
    columns[8 * place : 8 * place + 8] = "heart_rate"
    expected = terms[columns == "heart_rate"].sum().abs()
    np.testing.assert_allclose(
        contributions(pipeline, blocks, blocks)["heart_rate"], expected, atol=1e-4
    )

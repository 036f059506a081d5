import pytest

from tests.helpers import evaluate


@pytest.fixture(scope="package")
def result(cohort):
    """A small run's result on simulated stays. Tests must not change it."""
    found = evaluate(cohort, "model=linear", "model.C=0.1", "features=means")[1]
    found.episode_noun = "ICU stays"
    return found

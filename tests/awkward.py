"""Awkward inputs for the property-based tests. LACUNA_EXAMPLES=20 tries 20 times as many."""

import os
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from lacuna.core.errors import LacunaError

COLUMNS = {
    "ordinary": lambda x: x,
    "gappy": lambda x: np.where(np.arange(len(x)) % 3 == 1, np.nan, x),
    "empty": lambda x: x * np.nan,
    "constant": lambda x: np.full(len(x), 0.1),
    "constant with gaps": lambda x: np.where(x > 0, 37.0, np.nan),
    "measured once": lambda x: np.where(x == x.max(), x, np.nan),
    "measured twice": lambda x: np.where(np.arange(len(x)) < 2, x, np.nan),
    "flag": lambda x: np.where(x < -1, np.nan, x > 0),
    "one apart": lambda x: 1.0 * (x == x.max()),
    "huge": lambda x: np.where(x < -1, np.nan, np.tanh(x) * 9e29),
    "one huge": lambda x: np.where(x == x.max(), 9e29, x),
    "large": lambda x: np.where(x < -1, np.nan, np.tanh(x) * 1e6),
    "small": lambda x: np.where(x < -1, np.nan, x * 1e-25),
    "tiny": lambda x: np.where(x < -1, np.nan, x * 1e-200),
    "far from zero": lambda x: np.where(x < -1, np.nan, 1e15 + x),
}
UNSCALED = {"huge", "one huge", "far from zero"}
SCALED = [kind for kind in COLUMNS if kind not in UNSCALED]
kinds = st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=4)
seeds = st.integers(0, 99)
numbers = st.floats(-1e30, 1e30) | st.integers(-3, 3).map(float)
TOO_LARGE = [np.inf, -np.inf, 1e31, -1e300]


def exhaustive(*values):
    """A case of a parametrised test that only `make test-all` runs."""
    return pytest.param(*values, marks=pytest.mark.exhaustive)


def quick_cases(cases, *quick):
    """These cases of a test with one parameter, of which `make test` runs only the `quick` ones."""
    return [case if case in quick else exhaustive(case) for case in cases]


def examples(count):
    """Hypothesis's settings for a repeatable test with this many random examples."""
    return settings(
        max_examples=count * int(os.environ.get("LACUNA_EXAMPLES", 1)),
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
    )


def table(kinds, rows, seed=0):
    """An array of random numbers with one column of each of these kinds from `COLUMNS`."""
    rng = np.random.default_rng(seed)
    return np.column_stack([COLUMNS[kind](rng.normal(size=rows)) for kind in kinds])


@contextmanager
def refused(message):
    """Assert that the block raises a `LacunaError` of one line that matches `message`."""
    with pytest.raises(LacunaError, match=message) as caught:
        yield
    assert "\n" not in str(caught.value)

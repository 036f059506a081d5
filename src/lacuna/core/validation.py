"""scikit-learn's checks of an estimator's input, with Lacuna's limit and kind of error."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils import get_tags
from sklearn.utils.validation import validate_data

from lacuna.core.errors import LacunaError
from lacuna.core.limits import STANDARDISED, exceeds, refuse_extremes


def validated(estimator: Any, X: Any, **options: Any) -> Any:
    """Return `X` as a checked array of floats, or the pair `(X, y)` if the option `y` is given.

    Args:
        estimator: The estimator whose input this is. Its tags say whether gaps are allowed.
        X: The `[rows, columns]` input.
        **options: Passed on to scikit-learn's `validate_data`.

    Raises:
        LacunaError: If scikit-learn refuses the input, a value is infinite or beyond ±1e30, or
            there is a gap that the estimator cannot take.
    """
    with in_one_line():
        found = validate_data(
            estimator, X, dtype=[np.float64, np.float32], ensure_all_finite=False, **options
        )
    X, *y = found if "y" in options else [found]
    if exceeds(X, STANDARDISED):
        refuse_extremes(X, "the input")
        X = X.astype(float)  # Its squares could overflow single precision.
    if not get_tags(estimator).input_tags.allow_nan and np.isnan(X.min()):
        raise LacunaError(f"the input contains NaN, and {type(estimator).__name__} takes no gaps")
    return (X, *y) if y else X


@contextmanager
def in_one_line() -> Iterator[None]:
    """Turn a `ValueError` in the block into a `LacunaError` of one line, without patients' data."""
    try:
        yield
    except ValueError as error:
        # The lines left out print the array, which holds patients' values.
        lines = [line for line in str(error).splitlines() if not line.startswith(("[", " "))]
        raise LacunaError(" ".join(line for line in lines if "array=" not in line)) from None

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
    """`X` as floats; with the option `y`, that too."""
    with in_one_line():
        found = validate_data(
            estimator, X, dtype=[np.float64, np.float32], ensure_all_finite=False, **options
        )
    X, *y = found if "y" in options else [found]
    if exceeds(X, STANDARDISED):
        refuse_extremes(X, "the input")
        X = X.astype(float)  # its squares could overflow single precision
    if not get_tags(estimator).input_tags.allow_nan and np.isnan(X.min()):
        raise LacunaError(f"the input contains NaN, and {type(estimator).__name__} takes no gaps")
    return (X, *y) if y else X


@contextmanager
def in_one_line() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        # The lines left out print the array, which holds patients' values.
        lines = [line for line in str(error).splitlines() if not line.startswith(("[", " "))]
        raise LacunaError(" ".join(line for line in lines if "array=" not in line)) from None

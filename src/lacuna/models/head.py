"""What Lacuna's models share: any kind of outcome, and tuning by cross-validation by patient."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from lacuna.core.blocks import Blocks, Matrix
from lacuna.core.errors import LacunaError
from lacuna.core.parameters import Seed, TwoOrMore, check_parameters
from lacuna.core.splits import Split, folds_by_patient
from lacuna.core.validation import validated
from lacuna.targets import Outcome, Target, target_of


@dataclass(repr=False, eq=False, kw_only=True)
class Head(BaseEstimator, ABC):
    """A model that tunes itself on its training rows: the last stage, or head, of a pipeline.

    A subclass fits scores to encoded labels, as `Target` describes them.

    Args:
        outcome: "classes" makes it a classifier, and "number" or "duration" a regressor.
        folds: The number of folds for tuning.

    Attributes:
        target_: The kind of outcome, fitted to the training labels.
        chosen_: The settings that tuning picked.
        curve_: The tuning loss (log loss, or mean absolute error) along the search.
        out_of_fold_: Each training row's probabilities or value, from the fold that left it out.
    """

    outcome: Outcome = "classes"
    folds: TwoOrMore = 5
    random_state: Seed = 0

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Tune and fit. `groups` gives each row's patient; by default each row is another one."""
        check_parameters(self)
        X, y = self._validate(X, y=y, ensure_min_samples=2)
        patients = np.arange(len(y)) if groups is None else np.asarray(groups)
        if len(patients) != len(y):
            raise LacunaError(f"there are {len(y)} rows but {len(patients)} groups")
        self.target_: Target = target_of(self.outcome).fit(y)
        encoded, splits = self.target_.encode(y), self.tuning_splits(y, patients)
        for rows, _ in splits:
            self.target_.check_tuning_rows(encoded[rows])
        self.chosen_: dict[str, Any] = {}
        self.curve_: list[float] = []
        self.out_of_fold_ = self.target_.output(self._tune_and_fit(X, encoded, splits))
        return self

    @property
    def classes_(self) -> np.ndarray:
        """A classifier's classes, in the order of the columns of `predict_proba`."""
        return self.target_.classes  # type: ignore[attr-defined]

    def tuning_splits(self, y: np.ndarray, patients: np.ndarray) -> list[Split]:
        """The folds on which `fit` tunes, and from which `out_of_fold_` comes."""
        strata = target_of(self.outcome).strata(y)
        return folds_by_patient(patients, self.folds, self.random_state, strata)

    def output(self, X: Any) -> np.ndarray:
        """Each row's probabilities, or its number."""
        check_is_fitted(self)
        return self.target_.output(self._scores(self._validate(X, reset=False)))

    @available_if(lambda self: target_of(self.outcome).output_method == "predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability of each of `classes_`."""
        return self.output(X)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest class, or its number."""
        output = self.output(X)
        return self.target_.best_guess(output)

    def score(self, X: Any, y: Any) -> float:
        """The accuracy of a classifier, or the R squared of a regressor."""
        return target_of(self.outcome).default_score(y, self.predict(X))

    @abstractmethod
    def _tune_and_fit(self, X: Matrix, target: np.ndarray, splits: list[Split]) -> np.ndarray:
        """Choose settings on the splits, fit on all rows, and return the out-of-fold scores.

        `target` holds the encoded labels.
        """

    @abstractmethod
    def _scores(self, X: Matrix) -> np.ndarray:
        """The fitted model's scores for these rows."""

    def _validate(self, X: Any, **options: Any) -> Any:
        X = X.matrix() if isinstance(X, Blocks) else X
        return validated(self, X, accept_sparse="csr", **options)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        target_of(self.outcome).set_tags(tags)
        return tags


def in_row_order(parts: list[np.ndarray], splits: list[Split]) -> np.ndarray:
    """Join each fold's scores for its held-out rows."""
    rows = np.concatenate([held_out for _, held_out in splits])
    return np.vstack([part.reshape(len(part), -1) for part in parts])[np.argsort(rows)]

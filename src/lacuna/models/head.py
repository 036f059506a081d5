"""What Lacuna's heads share: any kind of outcome, and tuning by cross-validation by patient."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from lacuna.core.blocks import Blocks, Matrix
from lacuna.core.errors import LacunaError
from lacuna.core.limits import refuse_extremes
from lacuna.core.parameters import Seed, TwoOrMore, check_parameters
from lacuna.core.splits import Outcome, Split, folds_by_patient
from lacuna.core.validation import in_one_line, validated


@dataclass(repr=False, eq=False, kw_only=True)
class Head(BaseEstimator, ABC):
    """A classifier or a regressor, as `outcome` says, that tunes itself on its training rows.

    A subclass works with scores: `[rows, 1]` log odds or numbers, or `[rows, classes]` logits.

    Attributes:
        chosen_: The settings that cross-validation picked.
        curve_: Validation loss (log loss, or mean absolute error) along the search.
        out_of_fold_: Each training row's probabilities or value, from the fold that left it out.
    """

    outcome: Outcome = "classes"
    folds: TwoOrMore = 5
    random_state: Seed = 0

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` gives each row's patient; by default every row is another patient."""
        check_parameters(self)
        X, y = self._validate(X, y=y, y_numeric=not self._classifies(), ensure_min_samples=2)
        patients = np.arange(len(y)) if groups is None else np.asarray(groups)
        if len(patients) != len(y):
            raise LacunaError(f"there are {len(y)} rows but {len(patients)} groups")
        target = self._encode(y)
        splits = self.tuning_splits(y, patients)
        if self._classifies() and any(np.ptp(target[fit]) == 0 for fit, _ in splits):
            raise LacunaError("too few patients have one of the classes to cross-validate")
        self.chosen_: dict[str, Any] = {}
        self.curve_: list[float] = []
        self.out_of_fold_ = self._output(self._tune_and_fit(X, target, splits))
        return self

    def tuning_splits(self, y: np.ndarray, patients: np.ndarray) -> list[Split]:
        """The folds on which `fit` tunes, and from which `out_of_fold_` comes."""
        strata = y if self._classifies() else None
        return folds_by_patient(patients, self.folds, self.random_state, strata)

    def _classifies(self) -> bool:
        return self.outcome == "classes"

    @available_if(_classifies)
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._predict_output(X)

    def predict(self, X: Any) -> np.ndarray:
        output = self._predict_output(X)
        return self.classes_[output.argmax(axis=1)] if self._classifies() else output

    def score(self, X: Any, y: Any) -> float:
        return (accuracy_score if self._classifies() else r2_score)(y, self.predict(X))

    @abstractmethod
    def _tune_and_fit(self, X: Matrix, target: np.ndarray, splits: list[Split]) -> np.ndarray:
        """Choose settings on the splits, fit on all rows, and return the out-of-fold scores."""

    @abstractmethod
    def _scores(self, X: Matrix) -> np.ndarray: ...

    def _loss(self, scores: np.ndarray, target: np.ndarray) -> float:
        output = self._output(scores)
        if self._classifies():
            return float(-np.log(output[np.arange(len(target)), target].clip(1e-15)).mean())
        return float(np.abs(output - self._output(target[:, None])).mean())

    def _misfit(self, scores: np.ndarray, target: np.ndarray) -> float:
        """The negative log likelihood, which can be set against a prior; Laplace's for a number."""
        loss = self._loss(scores, target)
        return len(target) * (loss if self._classifies() else float(np.log(loss + 1e-12)))

    def _encode(self, y: np.ndarray) -> np.ndarray:
        if self._classifies():
            with in_one_line():
                check_classification_targets(y)
            self.classes_, codes = np.unique(y, return_inverse=True)
            if len(self.classes_) < 2:
                raise LacunaError("the training labels hold only one class")
            return codes
        refuse_extremes(y, "the label")
        if self.outcome == "number":
            return y.astype(float)
        if y.min() < 0:
            raise LacunaError("a duration cannot be negative")
        self.range_ = np.log1p([y.min(), y.max()], dtype=float)
        return np.log1p(y, dtype=float)

    def _output(self, scores: np.ndarray) -> np.ndarray:
        scores = scores.astype(float)
        if self.outcome == "number":
            return scores[:, 0]
        if self.outcome == "duration":
            # The exponential would turn one odd record into an absurd stay.
            return np.expm1(scores[:, 0].clip(*self.range_))
        return expit(scores * [-1, 1]) if scores.shape[1] == 1 else softmax(scores, axis=1)

    def _predict_output(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._output(self._scores(self._validate(X, reset=False)))

    def _validate(self, X: Any, **options: Any) -> Any:
        X = X.matrix() if isinstance(X, Blocks) else X
        return validated(self, X, accept_sparse="csr", **options)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        if self._classifies():
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags


def in_row_order(parts: list[np.ndarray], splits: list[Split]) -> np.ndarray:
    """Join each fold's scores for its held-out rows."""
    rows = np.concatenate([held_out for _, held_out in splits])
    return np.vstack([part.reshape(len(part), -1) for part in parts])[np.argsort(rows)]

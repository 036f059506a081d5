"""Outcomes that are quantities: any number, or a duration."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.base import is_classifier
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.utils import RegressorTags, Tags

from lacuna.core.blocks import Matrix
from lacuna.core.errors import LacunaError
from lacuna.core.limits import refuse_extremes
from lacuna.evaluation import curves
from lacuna.evaluation.metrics import Metric, mae
from lacuna.evaluation.ranking import Folds
from lacuna.targets.base import Line, Link, Predictions, Target

_TAIL = 0.05  # the share of outcomes beyond each of a prediction's limits
_BASELINE = "The no-skill baseline predicts the training median for everyone."


@dataclass(frozen=True, eq=False)
class Number(Target):
    """Any number. A subclass can have it fitted on another scale, by `encode` and `decode`.

    Attributes:
        errors: What to add to an encoded prediction for the outcome's 90% limits. They are
            cross-conformal: quantiles of the errors in cross-validation, or NaN with too few.
    """

    name = "number"
    output_method = "predict"
    usual_penalty = 7
    highest_score = math.inf
    figures = ("calibration",)
    metrics_note = f"MAE is the mean absolute error; lower is better. {_BASELINE}"
    mean_format = "{:.2f}"
    output_note = "The model gives a number, in the outcome's own unit."
    error_name = "Mean absolute error"

    errors: tuple[float, float] = (math.nan, math.nan)

    def sampling_strata(self, labels: pd.Series) -> pd.Series:
        return pd.qcut(labels, 10, duplicates="drop")

    def groups(self, labels: pd.Series, name: str, cells: pd.Series | None) -> dict[str, pd.Index]:
        median, ids = labels.median(), labels.index
        return {
            f"{name} <= {median:g}": ids[labels <= median],
            f"{name} > {median:g}": ids[labels > median],
        }

    def contrasts(self, labels: pd.Series) -> list[np.ndarray]:
        return [rankdata(labels)]

    def fit(self, labels: np.ndarray) -> Self:
        refuse_extremes(labels.astype(float), "the label")
        return self

    def encode(self, labels: np.ndarray) -> np.ndarray:
        return labels.astype(float)

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        return encoded

    def output(self, scores: np.ndarray) -> np.ndarray:
        return self.decode(scores[:, 0].astype(float))

    def scores(self, output: np.ndarray) -> np.ndarray:
        return self.encode(output)[:, None]

    def link(self) -> Link:
        is_plain = type(self).decode is Number.decode and type(self).output is Number.output
        return ("prediction = score", math.nan, math.nan) if is_plain else super().link()

    def inverse_link(self) -> Link:
        is_plain = type(self).encode is Number.encode
        return ("prediction", math.nan, math.nan) if is_plain else super().inverse_link()

    def loss(self, scores: np.ndarray, encoded: np.ndarray) -> float:
        return float(np.abs(self.output(scores) - self.decode(encoded)).mean())

    def misfit(self, scores: np.ndarray, encoded: np.ndarray) -> float:
        """That of errors with a Laplace distribution."""
        return len(encoded) * float(np.log(self.loss(scores, encoded) + 1e-12))

    def score_scale(self, encoded: np.ndarray) -> float:
        return encoded.std()

    def check_model(self, model: Any) -> None:
        if is_classifier(model) or hasattr(model, "predict_proba") or not hasattr(model, "predict"):
            raise LacunaError(f"this task needs a regressor, which {type(model).__name__} is not")

    def set_tags(self, tags: Tags) -> None:
        tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()

    def default_score(self, labels: Any, guesses: np.ndarray) -> float:
        return r2_score(labels, guesses)

    def linear_solver(self) -> Any:
        return Ridge(solver="sparse_cg")

    def fit_line(self, solver: Any, C: float, X: Matrix, encoded: np.ndarray) -> Line:
        # A power of two rounds nothing, and keeps the squares within single precision.
        unit = 2.0 ** np.frexp(np.abs(encoded).max())[1]
        solver.set_params(alpha=1 / C).fit(X, encoded / unit)
        coef = np.array(solver.coef_, float, ndmin=2)
        return coef * unit, np.array(solver.intercept_, float, ndmin=1) * unit

    def tree_objective(self) -> dict[str, Any]:
        return {"objective": "l2", "metric": "l1"}

    def calibrated(self, labels: np.ndarray, out_of_fold: np.ndarray) -> Self:
        errors = np.sort(self.encode(labels) - self.encode(out_of_fold))
        rank = math.floor(_TAIL * (len(errors) + 1))
        return replace(self, errors=(errors[rank - 1], errors[-rank])) if rank else self

    def predictions(self, output: np.ndarray, ids: pd.Index) -> Predictions:
        return pd.Series(output, ids, name="prediction")

    def baseline(self, training_labels: pd.Series, ids: pd.Index) -> Predictions:
        return pd.Series(training_labels.median(), ids)

    def further_columns(self, predicted: Predictions) -> pd.DataFrame:
        limits = self.decode(self.encode(predicted.to_numpy())[:, None] + self.errors)
        return pd.DataFrame(limits, predicted.index, ["outcome_low", "outcome_high"])

    def shifted(self, values: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        return self.decode(self.encode(values) - self.encode(start) + self.encode(end))

    def metrics(self, folds: Folds = None) -> dict[str, Metric]:
        return {"mae": mae}

    def labels_in_words(self, labels: pd.Series, noun: str) -> str:
        low, median, high = labels.quantile([0.25, 0.5, 0.75])
        return f"Its median in the {noun} was {median:,.2f} (quartiles {low:,.2f} and {high:,.2f})."

    def calibration(
        self, labels: np.ndarray, predicted: np.ndarray, patients: np.ndarray
    ) -> pd.DataFrame:
        return curves.calibration(labels, predicted, patients, curves.limits_of_a_mean)

    def row_errors(self, labels: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return np.abs(predicted - labels)


@dataclass(frozen=True, eq=False)
class Duration(Number):
    """A positive, right-skewed number of days, which is fitted on a log scale.

    Attributes:
        bounds: The least and the greatest encoded training label, which no score may pass.
    """

    name = "duration"
    metrics_note = f"MAE is the mean absolute error, in days; lower is better. {_BASELINE}"
    calibration_note = (
        f"{Number.calibration_note} The models aim at the median stay, which lies below the mean."
    )
    unit, change_unit = " days", ", days"
    error_name = "Mean absolute error, days"

    bounds: tuple[float, float] = (0, math.inf)

    def fit(self, labels: np.ndarray) -> Self:
        if labels.min() < 0:
            raise LacunaError("a duration cannot be negative")
        encoded = super().fit(labels).encode(labels)
        return replace(self, bounds=(encoded.min(), encoded.max()))

    def encode(self, labels: np.ndarray) -> np.ndarray:
        return np.log1p(labels.astype(float).clip(0))

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        return np.expm1(encoded.clip(0))

    def output(self, scores: np.ndarray) -> np.ndarray:
        # The exponential would turn one odd record into an absurd stay.
        return super().output(scores.astype(float).clip(*self.bounds))

    def link(self) -> Link:
        if type(self).decode is not Duration.decode:
            return super().link()
        return "days = exp(score) - 1, with the score kept within lowest and highest", *self.bounds

    def inverse_link(self) -> Link:
        is_plain = type(self).encode is Duration.encode
        return ("ln(1 + days)", math.nan, math.nan) if is_plain else super().inverse_link()

    def tree_objective(self) -> dict[str, Any]:
        return {"objective": "huber", "alpha": 0.5, "metric": "l1"}

"""What Lacuna needs to know about a kind of outcome."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
import pandas as pd
from sklearn.utils import Tags

from lacuna.core.blocks import Matrix
from lacuna.core.errors import LacunaError, MismatchError
from lacuna.evaluation.intervals import Bootstrap, Resampled
from lacuna.evaluation.metrics import HIGHER_IS_BETTER, LOWER_IS_BETTER, Metric
from lacuna.evaluation.ranking import Folds

# One value for each sample or, among named classes, a column of probabilities for each class.
Predictions: TypeAlias = pd.Series | pd.DataFrame
Line: TypeAlias = tuple[np.ndarray, np.ndarray]  # a linear model's coefficients and intercepts
Link: TypeAlias = tuple[str, float, float]


class Target(ABC):
    """A kind of outcome: how models learn it, and how its predictions are judged and shown.

    To add a kind, subclass the nearest one and give it a `name` of its own.

    A model works with `scores`, such as log odds, which have a row for each sample. It fits them
    to the `encoded` labels. Its `output` is what users get: probabilities or numbers.

    Attributes:
        name: The kind's name in settings and in `result.json`.
        output_method: The method of a scikit-learn estimator that gives the output.
        usual_penalty: Where `Linear` expects the best penalty to lie on its grid.
        highest_score: The value that no metric can exceed.
        lower_is_better, higher_is_better: The names of the metrics that this kind brings.
        prediction_type: MLflow's name for the type of the column `prediction`.
        figures: The curves that a report draws.
        metrics_note, calibration_note: What a report says under the metrics and the calibration.
        output_note: What a prediction is, for a paper's methods.
        unit: What follows "Predicted" on an axis.
        mean_format: How a report writes a mean outcome; it is empty where there is no mean.
        error_name: What `row_errors` measures.
        change_unit, change_factor: How a report gives a change in a prediction.
    """

    by_name: ClassVar[dict[str, type["Target"]]] = {}

    name: ClassVar[str]
    output_method: ClassVar[str]
    usual_penalty: ClassVar[int]
    highest_score: ClassVar[float]
    lower_is_better: ClassVar[tuple[str, ...]] = ()
    higher_is_better: ClassVar[tuple[str, ...]] = ()
    prediction_type: ClassVar[str] = "double"
    figures: ClassVar[tuple[str, ...]]
    metrics_note: ClassVar[str]
    calibration_note: ClassVar[str] = "Each dot is a group with similar predictions."
    output_note: ClassVar[str] = ""
    unit: ClassVar[str] = ""
    mean_format: ClassVar[str] = ""
    error_name: ClassVar[str]
    change_unit: ClassVar[str] = ""
    change_factor: ClassVar[float] = 1

    def __init_subclass__(cls) -> None:
        LOWER_IS_BETTER.update(cls.lower_is_better)
        HIGHER_IS_BETTER.update(cls.higher_is_better)
        if "name" in vars(cls):
            Target.by_name[cls.name] = cls

    # Labels

    def suited_to(self, labels: pd.Series) -> "Target":
        """The target for a study of these labels, where this one stands for several."""
        return self

    def suited_to_table(self, table: pd.DataFrame) -> "Target":
        """Likewise, for a run's stored table of labels and predictions."""
        return self

    def conformed(self, labels: pd.Series) -> pd.Series:
        """Another site's labels as this fitted target has them, or a refusal if they differ."""
        return labels

    def strata(self, labels: np.ndarray) -> np.ndarray | None:
        """What tuning folds should each get an equal share of, if anything."""
        return None

    @abstractmethod
    def sampling_strata(self, labels: pd.Series) -> pd.Series:
        """What a learning curve's subsamples keep in proportion."""

    @abstractmethod
    def groups(self, labels: pd.Series, name: str, cells: pd.Series | None) -> dict[str, pd.Index]:
        """The samples in each column of a cohort's description, by the column's heading.

        Args:
            name: What the outcome is called, such as "died in hospital".
            cells: Each sample's label in the user's own words, where the user gave the labels.
        """

    @abstractmethod
    def contrasts(self, labels: pd.Series) -> list[np.ndarray]:
        """What no single predictor should foretell: flags of a class, or ranks of a number."""

    # Models

    def fit(self, labels: np.ndarray) -> Self:
        """A copy that knows what it needs of the training labels to encode and decode them."""
        return self

    @abstractmethod
    def encode(self, labels: np.ndarray) -> np.ndarray:
        """The labels as a model learns them."""

    @abstractmethod
    def decode(self, encoded: np.ndarray) -> np.ndarray:
        """The inverse of `encode`."""

    @abstractmethod
    def output(self, scores: np.ndarray) -> np.ndarray:
        """The probabilities or numbers that a model's scores stand for."""

    @abstractmethod
    def scores(self, output: np.ndarray) -> np.ndarray:
        """The inverse of `output`."""

    def link(self) -> Link:
        """`output` as a formula for a reader, and the limits within which it keeps a score."""
        return f"prediction = {type(self).__name__}.output(score)", np.nan, np.nan

    def inverse_link(self) -> Link:
        """`scores` as a formula for a reader, and the limits within which it keeps a score."""
        return f"{type(self).__name__}.scores(prediction)", np.nan, np.nan

    def score_names(self, count: int) -> list[str | None]:
        """The class that each of a model's `count` scores is for, if the classes have names."""
        return [None] * count

    def best_guess(self, output: np.ndarray) -> np.ndarray:
        """The one label that an estimator's `predict` gives for each row of its output."""
        return output

    @abstractmethod
    def loss(self, scores: np.ndarray, encoded: np.ndarray) -> float:
        """The mean loss that tuning makes small."""

    @abstractmethod
    def misfit(self, scores: np.ndarray, encoded: np.ndarray) -> float:
        """The negative log likelihood, which can be set against a prior."""

    def few_events_penalty(self, scores: np.ndarray) -> float:
        """What to add to `misfit`, so that a level which is fitted on few labels is not biased."""
        return 0

    def score_scale(self, encoded: np.ndarray) -> float:
        """The size of a usual score."""
        return 1

    def check_tuning_rows(self, encoded: np.ndarray) -> None:  # noqa: B027
        """Refuse a tuning fold's training labels, if no model could learn from them."""

    @abstractmethod
    def check_model(self, model: Any) -> None:
        """Refuse a scikit-learn estimator that cannot predict this kind of outcome."""

    def require_classes(self, model_name: str) -> None:
        """Refuse this kind of outcome on behalf of a model that predicts only classes."""
        raise MismatchError(f"{model_name} predicts classes, not a {self.name}", "model")

    @abstractmethod
    def set_tags(self, tags: Tags) -> None:
        """Tell scikit-learn whether a model of this outcome is a classifier or a regressor."""

    @abstractmethod
    def default_score(self, labels: Any, guesses: np.ndarray) -> float:
        """What scikit-learn expects of an estimator's `score`: accuracy, or R squared."""

    @abstractmethod
    def linear_solver(self) -> Any:
        """An estimator for `fit_line`, which may start each fit from the last."""

    @abstractmethod
    def fit_line(self, solver: Any, C: float, X: Matrix, encoded: np.ndarray) -> Line:
        """The linear scores that fit best under an L2 penalty whose inverse is `C`."""

    @abstractmethod
    def tree_objective(self) -> dict[str, Any]:
        """LightGBM's parameters for its objective and for the metric that stops it."""

    # Predictions

    def calibrated(self, labels: np.ndarray, out_of_fold: np.ndarray) -> Self:
        """A copy that knows how far a model's predictions missed in cross-validation."""
        return self

    @abstractmethod
    def predictions(self, output: np.ndarray, ids: pd.Index) -> Predictions:
        """A model's output, indexed by sample."""

    def aligned(self, predicted: Predictions) -> Predictions:
        """The predictions of a model that saw only some of this target's labels, made whole."""
        return predicted

    @abstractmethod
    def baseline(self, training_labels: pd.Series, ids: pd.Index) -> Predictions:
        """The no-skill baseline, which predicts the same for every sample."""

    def table(self, predicted: Predictions) -> pd.DataFrame:
        """The column `prediction`, and any others that a run stores with it."""
        return predicted.to_frame("prediction")

    def from_table(self, table: pd.DataFrame) -> Predictions:
        """The inverse of `table`."""
        return table["prediction"]

    def further_columns(self, predicted: Predictions) -> pd.DataFrame:
        """What `lacuna predict` writes after `prediction`, `low` and `high`."""
        return self.table(predicted).drop(columns="prediction")

    def explained_output(self, predicted: Predictions) -> tuple[np.ndarray, np.ndarray]:
        """For each sample, the value that gets a range and reasons, and its column of output."""
        return predicted.to_numpy(), np.full(len(predicted), -1)

    @abstractmethod
    def shifted(self, values: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Outputs moved as far as from `start` to `end`, on the scale where effects add up."""

    # Evaluation

    def arrays(self, labels: pd.Series, predicted: Predictions) -> tuple[np.ndarray, np.ndarray]:
        """The labels and predictions as the metrics, and all methods below, take them."""
        return labels.to_numpy(float), predicted.to_numpy(float)

    @abstractmethod
    def metrics(self, folds: Folds = None) -> dict[str, Metric]:
        """Each metric by name, the main one first. Those that rank do so within `folds`."""

    @property
    def main_metric(self) -> str:
        """The name of the metric by which runs are compared."""
        if (name := next(iter(self.metrics()))) not in LOWER_IS_BETTER | HIGHER_IS_BETTER:
            kind = type(self).__name__
            raise LacunaError(f"list {name!r} in {kind}.lower_is_better or {kind}.higher_is_better")
        return name

    def evaluate(
        self, labels: np.ndarray, predicted: np.ndarray, folds: Folds = None
    ) -> dict[str, float]:
        """The value of each metric."""
        once = np.ones((1, len(labels)))
        metrics = self.metrics(folds).items()
        return {name: float(metric(labels, predicted, once)[0]) for name, metric in metrics}

    def resampled(
        self, labels: np.ndarray, predicted: np.ndarray, bootstrap: Bootstrap, name: str = ""
    ) -> Resampled:
        """A metric on each resample of the patients; by default the main one."""
        metric = self.metrics(bootstrap.folds)[name or self.main_metric]
        return bootstrap.resample(partial(metric, labels, predicted), self.highest_score)

    def intervals(
        self, labels: np.ndarray, predicted: np.ndarray, bootstrap: Bootstrap
    ) -> dict[str, tuple[float, float]]:
        """The 95% interval of each metric."""
        metrics = self.metrics(bootstrap.folds)
        found = bootstrap.resample(
            lambda weights: np.column_stack(
                [metric(labels, predicted, weights) for metric in metrics.values()]
            ),
            self.highest_score,
        )
        return dict(zip(metrics, map(tuple, found.limits.T.tolist()), strict=True))

    def calibration_metrics(
        self, labels: np.ndarray, predicted: np.ndarray, folds: Folds = None
    ) -> dict[str, float]:
        """The figures, beyond `metrics`, that have an ideal value; undefined ones are left out."""
        return {}

    def held_out_figures(
        self, labels: np.ndarray, predicted: np.ndarray, bootstrap: Bootstrap
    ) -> tuple[dict[str, float], dict[str, tuple[float, float]]]:
        """A result's `metrics` and their `intervals`, with any that measure calibration last."""
        values = self.evaluate(labels, predicted, bootstrap.folds)
        return values, self.intervals(labels, predicted, bootstrap)

    def can_score(self, labels: np.ndarray, folds: Folds, least: int = 1) -> bool:
        """Whether the main metric is defined, and rests on `least` samples of a rarer outcome."""
        return True

    def most_folds(self, patients: int) -> float:
        """The most folds into which so many patients should be dealt."""
        return np.inf

    def thresholds(self, labels: np.ndarray, out_of_fold: np.ndarray) -> dict[str, float]:
        """By its aim, each threshold at which a prediction is flagged, from the training rows."""
        return {}

    def further_results(
        self, labels: np.ndarray, predicted: np.ndarray, scores: pd.DataFrame, bootstrap: Bootstrap
    ) -> dict[str, Any]:
        """Fields of `Result` that only this kind fills. `scores` are the source's own scores."""
        return {}

    def sample_size(
        self, labels: np.ndarray, patients: np.ndarray, parameters: int, tuning: dict[str, float]
    ) -> dict[str, Any]:
        """`Result.sample_size` for these training rows, if this kind has a rule for it."""
        return {}

    # Reports

    def cautions(self, labels: np.ndarray, folds: Folds, noun: str) -> Iterator[str]:
        """What a reader must know about these held-out labels. `noun` names the samples."""
        return iter(())

    def labels_in_words(self, labels: pd.Series, noun: str) -> str:
        """A sentence on how common or how large the outcome was. `noun` names the samples."""
        return ""

    def curves(
        self, labels: np.ndarray, predicted: np.ndarray
    ) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """The labels and predictions of each line in a figure; a single line has no name."""
        return {"": (labels, predicted)}

    @abstractmethod
    def calibration(
        self, labels: np.ndarray, predicted: np.ndarray, patients: np.ndarray
    ) -> pd.DataFrame:
        """The points of the calibration curve, for one of `curves`."""

    def smooth_calibration(
        self, labels: np.ndarray, predicted: np.ndarray, bootstrap: Bootstrap
    ) -> pd.DataFrame | None:
        """A smooth curve with the columns of `calibration`, or None if this kind has none."""
        return None

    def calibration_in_words(
        self,
        labels: np.ndarray,
        predicted: np.ndarray,
        metrics: dict[str, float],
        intervals: dict[str, tuple[float, float]],
    ) -> str:
        """What the calibration figures among `held_out_figures` mean, if there are any."""
        return ""

    @abstractmethod
    def row_errors(self, labels: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """How far each prediction was off."""

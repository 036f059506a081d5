"""Outcomes that are classes: yes or no, or one of several."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit, softmax
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.multiclass import check_classification_targets

from lacuna.core.blocks import Matrix
from lacuna.core.errors import LacunaError
from lacuna.core.validation import in_one_line
from lacuna.evaluation import calibration, curves, roc
from lacuna.evaluation.comparators import beside_scores
from lacuna.evaluation.intervals import Bootstrap
from lacuna.evaluation.metrics import Metric, auprc, auroc, brier, mc_auroc
from lacuna.evaluation.ranking import Folds, can_be_ranked
from lacuna.evaluation.sample_size import sample_size
from lacuna.targets.base import Line, Link, Predictions, Target

PROBABILITY = "probability_"  # how the name of a class's column begins
_IMPOSSIBLE = -1e3  # a logit
_LEAST_CHANCE, _SURE = 1e-6, 1e-12
_USUAL_FOLDS, _LEAST_PATIENTS_TO_RANK = 5, 4
_FEW_EVENTS = 10  # below this, a percentile bootstrap is not to be trusted


@dataclass(frozen=True, eq=False)
class Classes(Target):
    """What `TwoClasses` and `SeveralClasses` share, which is all that a model needs to know.

    Scores are `[rows, 1]` log odds for two classes, and `[rows, classes]` logits for more.

    Attributes:
        classes: The distinct labels, in order, once the target is fitted.
    """

    name = "classes"
    output_method = "predict_proba"
    usual_penalty = 9
    highest_score = 1
    unit = " risk"
    error_name = "Brier score"
    change_unit, change_factor = ", percentage points", 100

    classes: Any = None

    def suited_to(self, labels: pd.Series) -> Target:
        is_yes_or_no = pd.api.types.is_numeric_dtype(labels) and labels.isin([0, 1]).all()
        return (
            TwoClasses(np.arange(2))
            if is_yes_or_no
            else SeveralClasses(np.unique(labels.to_numpy()))
        )

    def suited_to_table(self, table: pd.DataFrame) -> Target:
        classes = SeveralClasses().from_table(table).columns
        return SeveralClasses(classes.to_numpy()) if len(classes) else TwoClasses()

    def conformed(self, labels: pd.Series) -> pd.Series:
        known = {str(name).lower(): name for name in self.classes.tolist()}
        plain = labels.astype("str").str.lower().str.removesuffix(".0")
        if unknown := sorted(set(plain) - known.keys()):
            raise LacunaError(
                f"the model knows the outcomes {', '.join(known)}, but these labels hold "
                f"{', '.join(unknown[:10])}; correct them, or name the event in task.positive"
            )
        return plain.map(known)

    def strata(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def sampling_strata(self, labels: pd.Series) -> pd.Series:
        return labels

    def groups(self, labels: pd.Series, name: str, cells: pd.Series | None) -> dict[str, pd.Index]:
        if cells is None:
            is_yes_or_no = set(labels.unique()) <= {0, 1}
            cells = labels.map({0: "no", 1: "yes"}) if is_yes_or_no else labels.astype("str")
        return {
            f"{name}: {' or '.join(sorted(cells.loc[ids].unique()))}": ids
            for ids in labels.groupby(labels).groups.values()
        }

    def contrasts(self, labels: pd.Series) -> list[np.ndarray]:
        classes = sorted(labels.unique())
        return [(labels == name).to_numpy(bool) for name in classes[len(classes) == 2 :]]

    def fit(self, labels: np.ndarray) -> Self:
        with in_one_line():
            check_classification_targets(labels)
        if len(classes := np.unique(labels)) < 2:
            raise LacunaError("the training labels hold only one class")
        return replace(self, classes=classes)

    def encode(self, labels: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.classes, labels)

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        return self.classes[encoded]

    def output(self, scores: np.ndarray) -> np.ndarray:
        scores = scores.astype(float)
        return expit(scores * [-1, 1]) if scores.shape[1] == 1 else softmax(scores, axis=1)

    def scores(self, output: np.ndarray) -> np.ndarray:
        logs = np.log(output.clip(_LEAST_CHANCE))
        return np.diff(logs) if logs.shape[1] == 2 else logs

    def link(self) -> Link:
        if len(self.classes) == 2:
            return "risk = 1 / (1 + exp(-score))", np.nan, np.nan
        return "a class's risk = exp(its score), divided by the sum of those", np.nan, np.nan

    def inverse_link(self) -> Link:
        least = np.log(_LEAST_CHANCE)
        if len(self.classes) == 2:
            return "ln(risk / (1 - risk))", least, -least
        return "ln(risk)", least, 0

    def best_guess(self, output: np.ndarray) -> np.ndarray:
        return self.decode(output.argmax(axis=1))

    def loss(self, scores: np.ndarray, encoded: np.ndarray) -> float:
        chances = self.output(scores)[np.arange(len(encoded)), encoded]
        return float(-np.log(chances.clip(1e-15)).mean())

    def misfit(self, scores: np.ndarray, encoded: np.ndarray) -> float:
        return len(encoded) * self.loss(scores, encoded)

    def few_events_penalty(self, scores: np.ndarray) -> float:
        """Half an event of each class, as in Firth's correction of a rare outcome's log odds."""
        return float(-np.log(self.output(scores).mean(axis=0)).sum() / 2)

    def check_tuning_rows(self, encoded: np.ndarray) -> None:
        if np.ptp(encoded) == 0:
            raise LacunaError("too few patients have one of the classes to cross-validate")

    def check_model(self, model: Any) -> None:
        if not (is_classifier(model) and hasattr(model, "predict_proba")):
            remedy = "; wrap it in CalibratedClassifierCV" if is_classifier(model) else ""
            raise LacunaError(
                "this task needs a classifier with predict_proba, which "
                f"{type(model).__name__} is not{remedy}"
            )

    def require_classes(self, model_name: str) -> None:
        pass

    def set_tags(self, tags: Tags) -> None:
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()

    def default_score(self, labels: Any, guesses: np.ndarray) -> float:
        return accuracy_score(labels, guesses)

    def linear_solver(self) -> Any:
        return LogisticRegression(warm_start=True, max_iter=1000)

    def fit_line(self, solver: Any, C: float, X: Matrix, encoded: np.ndarray) -> Line:
        solver.set_params(C=C).fit(X, encoded)
        coef, intercept = solver.coef_.astype(float), solver.intercept_.astype(float)
        if len(solver.classes_) == len(self.classes):
            return coef, intercept
        # This fold lacks a rare class. If that leaves two, the first is the reference, at zero.
        every_coef = np.zeros((len(self.classes), X.shape[1]))
        every_intercept = np.where(np.isin(range(len(self.classes)), encoded), 0, _IMPOSSIBLE)
        fitted = solver.classes_[-len(coef) :]
        every_coef[fitted], every_intercept[fitted] = coef, intercept
        return every_coef, every_intercept

    def tree_objective(self) -> dict[str, Any]:
        if (count := len(self.classes)) == 2:
            return {"objective": "binary", "metric": "binary_logloss"}
        return {"objective": "multiclass", "metric": "multi_logloss", "num_class": count}

    def predictions(self, output: np.ndarray, ids: pd.Index) -> Predictions:
        return pd.Series(output[:, 1], ids, name="prediction")

    def baseline(self, training_labels: pd.Series, ids: pd.Index) -> Predictions:
        return pd.Series(training_labels.mean(), ids)

    def shifted(self, values: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        odds = [logit(each.clip(_SURE, 1 - _SURE)) for each in (values, start, end)]
        return expit(odds[0] - odds[1] + odds[2])

    def metrics(self, folds: Folds = None) -> dict[str, Metric]:
        ranking = {"auroc": partial(auroc, folds=folds), "auprc": partial(auprc, folds=folds)}
        return {**ranking, "brier": brier}

    def can_score(self, labels: np.ndarray, folds: Folds, least: int = 1) -> bool:
        counts = pd.Series(labels[can_be_ranked(labels, folds)]).value_counts()
        return counts.iloc[1:].sum() >= least

    def most_folds(self, patients: int) -> float:
        return max(_USUAL_FOLDS, patients // _LEAST_PATIENTS_TO_RANK)

    def cautions(self, labels: np.ndarray, folds: Folds, noun: str) -> Iterator[str]:
        ranked = can_be_ranked(labels, folds)
        if not ranked.all():
            yield (
                f"{(~ranked).sum():,} of {len(labels):,} {noun} are in folds with only one "
                "outcome, so they add nothing to the AUROC."
            )
        if (rarest := pd.Series(labels[ranked]).value_counts().min()) < _FEW_EVENTS:
            yield (
                f"The rarest outcome occurs in only {rarest} of the held-out {noun}, so the "
                "intervals are too narrow."
            )

    def calibration(
        self, labels: np.ndarray, predicted: np.ndarray, patients: np.ndarray
    ) -> pd.DataFrame:
        return curves.calibration(labels, predicted, patients, curves.limits_of_a_share)

    def row_errors(self, labels: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return np.square(predicted - labels)


class TwoClasses(Classes):
    """An event that happens or does not. The labels are 1 and 0, and a prediction is a risk."""

    figures = ("roc", "precision_recall", "calibration", "decision")
    mean_format = "{:.1%}"
    output_note = "The model gives the probability of the outcome."
    calibration_note = (
        "The smooth curve has a 95% band, and any dots are groups with similar risks. The strip "
        "below shows where the risks lie, for those with the outcome and for those without it."
    )
    metrics_note = (
        "AUROC is the chance that a patient with the outcome is ranked above one without it; 0.5 "
        "is no better than chance. AUPRC is the average share of alarms that are true. The Brier "
        "score is the mean squared error of the risks; lower is better. The no-skill baseline "
        "gives everyone the same risk, which is the outcome's frequency in training."
    )

    def thresholds(self, labels: np.ndarray, out_of_fold: np.ndarray) -> dict[str, float]:
        return roc.thresholds(labels, out_of_fold)

    def calibration_metrics(
        self, labels: np.ndarray, predicted: np.ndarray, folds: Folds = None
    ) -> dict[str, float]:
        return calibration.Calibration(labels, predicted, folds).figures()

    def held_out_figures(
        self, labels: np.ndarray, predicted: np.ndarray, bootstrap: Bootstrap
    ) -> tuple[dict[str, float], dict[str, tuple[float, float]]]:
        values, intervals = super().held_out_figures(labels, predicted, bootstrap)
        found = calibration.Calibration(labels, predicted, bootstrap.folds)
        figures, limits = found.figures(), found.intervals(bootstrap)
        return values | {name: figures[name] for name in limits}, intervals | limits

    def labels_in_words(self, labels: pd.Series, noun: str) -> str:
        return f"It occurred in {labels.sum():,.0f} ({labels.mean():.1%}) of the {noun}."

    def smooth_calibration(
        self, labels: np.ndarray, predicted: np.ndarray, bootstrap: Bootstrap
    ) -> pd.DataFrame:
        return calibration.smooth_curve(labels, predicted, bootstrap)

    def calibration_in_words(
        self,
        labels: np.ndarray,
        predicted: np.ndarray,
        metrics: dict[str, float],
        intervals: dict[str, tuple[float, float]],
    ) -> str:
        return calibration.in_words(labels, predicted, metrics, intervals)

    def further_results(
        self, labels: np.ndarray, predicted: np.ndarray, scores: pd.DataFrame, bootstrap: Bootstrap
    ) -> dict[str, Any]:
        return {
            "roc": roc.roc_curve(labels, predicted, bootstrap),
            "comparators": beside_scores(scores, labels, predicted, bootstrap),
        }

    def sample_size(
        self, labels: np.ndarray, patients: np.ndarray, parameters: int, tuning: dict[str, float]
    ) -> dict[str, Any]:
        return sample_size(labels, patients, parameters, tuning["auroc"]) if tuning else {}


class SeveralClasses(Classes):
    """One of several named classes. A prediction is a probability for each of them."""

    prediction_type = "string"
    output_note = "The model gives a probability for each class."
    figures = ("roc", "precision_recall", "calibration")
    metrics_note = (
        "The multi-class AUROC is the chance that two patients of different classes are ranked "
        "the right way round; 0.5 is no better than chance. The no-skill baseline gives everyone "
        "each class's frequency in training."
    )

    def predictions(self, output: np.ndarray, ids: pd.Index) -> Predictions:
        return pd.DataFrame(output, ids, list(self.classes))

    def score_names(self, count: int) -> list[str | None]:
        return [str(name) for name in self.classes[-count:]]

    def aligned(self, predicted: Predictions) -> Predictions:
        return predicted.reindex(columns=list(self.classes), fill_value=0.0)

    def baseline(self, training_labels: pd.Series, ids: pd.Index) -> Predictions:
        shares = training_labels.value_counts(normalize=True)
        return self.aligned(pd.DataFrame(shares.to_dict(), ids))

    def table(self, predicted: Predictions) -> pd.DataFrame:
        table = predicted.add_prefix(PROBABILITY)
        table.insert(0, "prediction", predicted.idxmax(axis="columns").astype("str"))
        return table

    def from_table(self, table: pd.DataFrame) -> Predictions:
        own = table.filter(regex=f"^{PROBABILITY}")
        return own.rename(columns=lambda name: name.removeprefix(PROBABILITY))

    def explained_output(self, predicted: Predictions) -> tuple[np.ndarray, np.ndarray]:
        return predicted.to_numpy().max(axis=1), predicted.to_numpy().argmax(axis=1)

    def arrays(self, labels: pd.Series, predicted: Predictions) -> tuple[np.ndarray, np.ndarray]:
        """A label becomes the position of its class's column."""
        positions = predicted.columns.astype("str").get_indexer(labels.astype("str"))
        return positions, predicted.to_numpy(float)

    def metrics(self, folds: Folds = None) -> dict[str, Metric]:
        return {"mc_auroc": partial(mc_auroc, folds=folds)}

    def labels_in_words(self, labels: pd.Series, noun: str) -> str:
        return f"The {noun} fall into {labels.nunique()} classes."

    def curves(
        self, labels: np.ndarray, predicted: np.ndarray
    ) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        return {
            str(name): ((labels == position) * 1.0, predicted[:, position])
            for position, name in enumerate(self.classes)
        }

    def row_errors(self, labels: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return np.square(predicted - np.eye(predicted.shape[1])[labels]).sum(axis=1)

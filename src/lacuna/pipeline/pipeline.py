"""Everything that is learned from data, as one object that takes a `Cohort`."""

from dataclasses import dataclass
from itertools import compress
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.model_selection import cross_val_predict
from sklearn.utils import get_tags

from lacuna.core.blocks import Blocks, Matrix
from lacuna.core.cohort import Cohort
from lacuna.core.errors import LacunaError, MismatchError
from lacuna.core.parameters import check_parameters
from lacuna.core.progress import Stopwatch
from lacuna.core.splits import Outcome, Split, folds_by_patient
from lacuna.features.featuriser import Featuriser
from lacuna.features.scaling import Standardiser
from lacuna.models.embedded import EmbeddedModel
from lacuna.models.head import Head
from lacuna.models.imputing import Fitted, ImputingHead
from lacuna.pipeline.cache import Cache
from lacuna.pipeline.conformal import Errors
from lacuna.pipeline.parts import Estimator, GivesOddsRatios, HasLossCurve, TakesRoles
from lacuna.pipeline.representation import Representation
from lacuna.tasks.base import Task

# The probability of the event, or a number; among named classes, a column of probability each.
Predictions: TypeAlias = pd.Series | pd.DataFrame
PROBABILITY = "probability_"  # how the name of a class's column begins


@dataclass(eq=False)
class Pipeline:
    """Fitted in two stages: `represent` sees no labels, and `fit_head` is cheap to repeat."""

    task: Task
    representation: Representation
    head: Any

    @classmethod
    def assemble(
        cls, task: Task, features: Featuriser, scaling: Standardiser, imputer: Any, model: Any
    ) -> Self:
        """Join the parts that a config names, or refuse parts that do not fit together."""
        representation, head = Representation(features, scaling, imputer), model
        if isinstance(model, EmbeddedModel):
            representation.embedding, head = model.embedding, model.head
            representation.keep_raw = model.representation == "combined"
        if not isinstance(head, Estimator):
            raise LacunaError(f"{type(head).__name__} is not a scikit-learn estimator")
        if isinstance(model, ImputingHead):
            representation.leave_gaps, head = True, clone(model).set_params(imputer=imputer)
            check_parameters(head)
        if isinstance(head, GivesOddsRatios) and (features.severity or features.mark_gaps):
            raise MismatchError(
                "features.severity and features.mark_gaps repeat other terms, which would spoil "
                "the odds ratios, so both must be false",
                "features",
            )
        pipeline = cls(task, representation, head)
        if task.outcome is not None:
            pipeline.aim_at(task.outcome)
        gaps_remain = imputer is None and representation.embedding is None
        if gaps_remain and not get_tags(head).input_tags.allow_nan:
            raise MismatchError(f"{type(head).__name__} cannot take gaps", "imputer")
        return pipeline

    def aim_at(self, outcome: Outcome) -> None:
        """Set the head to this kind of outcome, or refuse one that cannot predict it."""
        if isinstance(self.head, Head):
            self.head = clone(self.head).set_params(outcome=outcome)
            check_parameters(self.head)
        head, classifies = self.head, outcome == "classes"
        # Not a protocol, which from Python 3.12 would see a method that `available_if` hides.
        if classifies != is_classifier(head) or classifies != hasattr(head, "predict_proba"):
            needed = "a classifier with predict_proba" if classifies else "a regressor"
            raise LacunaError(f"this task needs {needed}, which {type(head).__name__} is not")

    def represent(
        self, train: Cohort, held_out: Cohort | None, cache: Cache, clock: Stopwatch
    ) -> Blocks:
        new = None if held_out is None else self.task.observed(held_out)
        return self.representation.fit_transform(self.task.observed(train), new, cache, clock)

    def fit_head(self, blocks: Blocks, labels: pd.Series, patients: pd.Series) -> Predictions:
        """Fit on the labelled rows, and return their cross-validated predictions."""
        X = self.representation.with_scores(self.matrix(blocks.take(labels.index)))
        y = labels.to_numpy()
        groups = patients.loc[labels.index].to_numpy()
        if isinstance(self.head, Head):
            self.head_ = clone(self.head)
            if self.representation.leave_gaps:
                imputer = self.representation.imputer_
                self.head_.set_params(imputer=None if imputer is None else Fitted(imputer))
            if isinstance(self.head_, TakesRoles):
                self.head_.set_params(roles=self.representation.roles(blocks))
            self.head_.fit(X, y, groups)
            out_of_fold = self.head_.out_of_fold_
        else:
            splits = self.tuning_splits(labels, patients)
            out_of_fold = cross_val_predict(self.head, X, y, cv=splits, method=self._method())
            self.head_ = clone(self.head).fit(X, y)
        self.errors_ = None
        if not is_classifier(self.head):
            self.errors_ = Errors.of(y, out_of_fold, self.task.outcome == "duration")
        return self._predictions(out_of_fold, labels.index)

    def tuning_splits(self, labels: pd.Series, patients: pd.Series) -> list[Split]:
        """The folds from which `fit_head` returns its predictions."""
        y, groups = labels.to_numpy(), patients.loc[labels.index].to_numpy()
        if isinstance(self.head, Head):
            return self.head.tuning_splits(y, groups)
        return folds_by_patient(groups, 5, 0, y if is_classifier(self.head) else None)

    @property
    def classes(self) -> list[str]:
        """Where there are more than two."""
        return [name for name in getattr(self.head_, "classes_", []) if isinstance(name, str)]

    def predict(self, cohort: Cohort) -> Predictions:
        return self.predict_rows(self.representation.transform(self.task.observed(cohort)))

    def predict_rows(self, blocks: Blocks) -> Predictions:
        return self._predictions(self.output(self.matrix(blocks)), blocks.ids)

    def output(self, X: Matrix) -> np.ndarray:
        """The head's probabilities or numbers, for rows of the representation's columns."""
        return getattr(self.head_, self._method())(self.representation.with_scores(X))

    def selected(self, blocks: Blocks) -> list[str]:
        """The columns that the head's feature selection kept, if it has one."""
        if not getattr(self.head_, "lasso", False):
            return []
        return list(
            dict.fromkeys(compress(self.representation.names(blocks), self.head_.selected_))
        )

    def curves(self) -> dict[str, list[float]]:
        """The loss curves of the stages that have one."""
        imputer, embedding = self.representation.imputer_, self.representation.fitted_embedding
        stages = {"imputer_loss": imputer, "embedding_loss": embedding, "head_cv_loss": self.head_}
        return {name: own.curve_ for name, own in stages.items() if isinstance(own, HasLossCurve)}

    def chosen(self) -> dict[str, Any]:
        """The settings that the head picked by cross-validation, and the embedding's device."""
        device = getattr(self.representation.fitted_embedding, "device_", None)
        return getattr(self.head_, "chosen_", {}) | ({"device": device} if device else {})

    def notices(self) -> list[str]:
        count = self.representation.featuriser_.variables_left_out_
        unused = f"{count:,} rarer variables are past features.max_variables, and unused."
        return [unused] * bool(count) + getattr(self.task, "notices", [])

    def _method(self) -> str:
        return "predict_proba" if is_classifier(self.head) else "predict"

    def matrix(self, blocks: Blocks) -> Matrix:
        # Other packages' estimators take gaps or sparse input, but seldom both at once.
        mixes = isinstance(self.head, Head) or self.representation.imputer is not None
        return blocks.matrix(dense=not (mixes and get_tags(self.head).input_tags.sparse))

    def _predictions(self, output: np.ndarray, ids: pd.Index) -> Predictions:
        if classes := self.classes:
            return pd.DataFrame(output, ids, classes)
        return pd.Series(output[:, 1] if output.ndim == 2 else output, ids, name="prediction")


def prediction_table(predicted: Predictions) -> pd.DataFrame:
    """`prediction`; among several classes that is the likeliest, before each one's probability."""
    if isinstance(predicted, pd.Series):
        return predicted.to_frame("prediction")
    table = predicted.add_prefix(PROBABILITY)
    table.insert(0, "prediction", predicted.idxmax(axis="columns"))
    return table

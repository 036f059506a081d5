"""What the classifiers of Hu and Du share: an imputer of their own, balance, and calibration."""

from abc import abstractmethod
from dataclasses import dataclass
from itertools import compress
from typing import Any, ClassVar, Literal

import numpy as np
from scipy.special import log_expit
from sklearn.base import clone
from sklearn.utils import Tags
from threadpoolctl import threadpool_limits

from lacuna.core.blocks import Matrix, as_dense
from lacuna.core.errors import LacunaError, MismatchError
from lacuna.core.splits import Split, fold_numbers
from lacuna.imputers.base import filled
from lacuna.models.calibration import platt
from lacuna.models.head import Head
from lacuna.models.lasso import lasso_columns
from lacuna.targets import target_of

_ROWS_TO_SCALE = 600


@dataclass(frozen=True)
class Cells:
    """Rows as `given`, with each gap's `mean`, and its `variance` if the model uses that."""

    given: np.ndarray
    mean: np.ndarray
    variance: np.ndarray | None


@dataclass(frozen=True)
class TrainingSet:
    """The `rows` and `columns` that one model learns from, and `splits` of them to tune on.

    Both sides of each split have both classes.
    """

    rows: np.ndarray
    columns: np.ndarray
    splits: list[Split]


@dataclass(repr=False, eq=False, kw_only=True)
class ImputingHead(Head):
    """A classifier that takes gaps through `imputer`, and several classes one against the rest.

    A model is fitted on each fold's training rows, with every choice made there, and one on all
    rows. The folds' scores calibrate it, on rows that are never down-sampled.

    Args:
        imputer: It is fitted on the training rows, unless it is a `FrozenEstimator`. A frozen one
            may have learned only the first columns, if the others have no gaps.
        balance: Weigh the two classes equally, down-sample the larger to 1:1, or do neither.
        lasso: Keep only the columns that a LASSO logistic regression selects.

    Attributes:
        selected_: The columns that the final model may use, for any class.
    """

    imputer: Any = None
    balance: Literal["weights", "downsample", "none"] = "weights"
    lasso: bool = False

    uses_variance: ClassVar[bool] = False

    def check_settings(self) -> None:
        target_of(self.outcome).require_classes(type(self).__name__)
        if self.folds < 3:
            raise LacunaError("folds must be 3 or more, to tune within each fold's training rows")
        imputer = self.imputer
        if self.uses_variance and imputer is not None and not hasattr(imputer, "posterior"):
            names = type(self).__name__, type(imputer).__name__
            message = "{} needs a posterior, which {} does not give".format(*names)
            raise MismatchError(message, "imputer")

    @abstractmethod
    def _fit_parts(self, cells: Cells, labels: np.ndarray, parts: list[TrainingSet]) -> list[Any]:
        """A model for each part, whose `scores(cells, rows)` rise with the chance of the label.

        The last part has all rows. A model's `chosen` has the settings that it learned.
        """

    @threadpool_limits.wrap(limits=1, user_api="blas")  # its idle threads would slow torch's
    def _tune_and_fit(self, X: Matrix, target: np.ndarray, splits: list[Split]) -> np.ndarray:
        X = as_dense(X)
        self.imputer_: Any = None if self.imputer is None else clone(self.imputer).fit(X, None)
        cells, count = self.cells(X), len(self.classes_)
        self.models_, self.lines_, out_of_fold = [], [], []
        self.selected_ = np.zeros(X.shape[1], bool)
        for own in range(count == 2, count):
            labels = target == own
            parts = self._parts(cells, labels, splits)
            *models, final = self._fit_parts(cells, labels, usable := list(filter(None, parts)))
            # A fold that holds all of a rare class has nothing to learn from, and scores zero.
            scores = np.zeros(len(labels))
            for model, (fit, held_out) in zip(models, compress(splits, parts), strict=True):
                centre, spread = self._scale(model, cells, fit)
                scores[held_out] = (model.scores(cells, held_out) - centre) / spread
            slope, intercept = platt(scores, labels)
            out_of_fold.append(slope * scores + intercept)
            centre, spread = self._scale(final, cells, np.arange(len(labels)))
            self.lines_.append((slope / spread, intercept - slope * centre / spread))
            self.models_.append(final)
            self.selected_ |= usable[-1].columns
            prefix = "" if count == 2 else f"class{own}/"
            self.chosen_ |= {prefix + name: value for name, value in final.chosen.items()}
        return _as_scores(np.column_stack(out_of_fold))

    def _scale(self, model: Any, cells: Cells, rows: np.ndarray) -> tuple[float, float]:
        """Each model's scores have their own scale, and one calibration must serve them all."""
        order = np.random.default_rng(self.random_state).permutation(len(cells.mean))
        scores = model.scores(cells, order[np.isin(order, rows)][:_ROWS_TO_SCALE])
        centre, spread = scores.mean(), scores.std()
        return centre, spread if spread > 1e-9 * (1 + abs(centre)) else np.inf

    def _parts(
        self, cells: Cells, labels: np.ndarray, splits: list[Split]
    ) -> list[TrainingSet | None]:
        fold = fold_numbers(splits)
        rng, parts = np.random.default_rng(self.random_state), list[TrainingSet | None]()
        for rows in [*(fit for fit, _ in splits), np.arange(len(labels))]:
            sides = [rows[labels[rows] == side] for side in (False, True)]
            if not (fewest := min(map(len, sides))):
                parts.append(None)
                continue
            if self.balance == "downsample":
                rows = np.sort(np.hstack([rng.choice(side, fewest, False) for side in sides]))
            masks = [fold[rows] == number for number in np.unique(fold[rows])]
            inner = [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks]
            inner = [split for split in inner if all(len(set(labels[rows[r]])) == 2 for r in split)]
            columns = np.ones(cells.mean.shape[1], bool)
            if self.lasso:
                columns = lasso_columns(cells.mean[rows], labels[rows], inner, self.random_state)
            parts.append(TrainingSet(rows, columns, [(rows[fit], rows[out]) for fit, out in inner]))
        return parts

    def _scores(self, X: Matrix) -> np.ndarray:
        cells, every = self.cells(as_dense(X)), np.arange(X.shape[0])
        slopes, intercepts = np.transpose(self.lines_)
        scores = np.column_stack([model.scores(cells, every) for model in self.models_])
        return _as_scores(scores * slopes + intercepts)

    def cells(self, X: np.ndarray) -> Cells:
        """These rows with what the imputer knows about their gaps."""
        mean, variance, rows = X.copy(), None, np.isnan(X).any(axis=1)
        if rows.any():
            gappy = rows, slice(self.imputer_.n_features_in_)
            if not hasattr(self.imputer_, "posterior"):
                mean[gappy] = filled(self.imputer_, X[gappy])
                return Cells(X, mean, None)
            posterior = self.imputer_.posterior(X[gappy])
            mean[gappy] = posterior.mean
            if self.uses_variance:
                variance = np.zeros(X.shape)
                variance[gappy] = posterior.variance
        return Cells(X, mean, variance)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.imputer is not None
        return tags


def _as_scores(odds: np.ndarray) -> np.ndarray:
    """Several classes' chances, each against the rest, are to be scaled to a sum of one."""
    return odds if odds.shape[1] == 1 else log_expit(odds)

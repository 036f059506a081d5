"""Models of the label given the predictors, which keep drawn values related to the outcome."""

from abc import ABC, abstractmethod

import numpy as np
import pandas as pd
from scipy.special import softmax

from lacuna.core.limits import CLASSES
from lacuna.imputers.coding import Category, Number, coded, standardised
from lacuna.imputers.numbered_classes import follow_a_trend
from lacuna.imputers.regressions import BayesianLinear, BayesianLogistic, draw_classes

_LEAST_ROWS = 30  # Fewer rows cannot show how a column relates to the label.
_LEAST_IN_A_CLASS = 5  # A class with fewer rows is too small for a model of its own.
_CLEAR_BEND = 3  # A column's square is used if it is this many standard errors from zero.
_CLOSE_RELATION = 0.3  # Above this correlation with the label, a column's tails are extended.
_POWERS = (1, 0.5, 0)


class LabelModel(ABC):
    """A Bayesian regression of the label on the design matrix, over the rows that have a label.

    Attributes:
        label: The encoded label.
        has_label: Which rows have a label.
        weights: The `[outputs, terms]` coefficients that were drawn last. A row's outputs are
            these times its terms: a logit for each class, or one predicted number.
    """

    weights: np.ndarray

    def __init__(self, label: Category | Number) -> None:
        self.label, self.has_label = label, label.codes >= 0
        self._labelled = slice(None) if self.has_label.all() else self.has_label  # to save a copy

    @abstractmethod
    def draw(self, design: np.ndarray, rng: np.random.Generator) -> None:
        """Replace `weights` by a draw from their posterior, given the `[rows, terms]` design."""

    @abstractmethod
    def terms(self, design: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return the labels as `[rows, terms]` predictors, after drawing the missing labels."""

    @abstractmethod
    def log_likelihood(self, rows: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Return each of these rows' log likelihood given `[outputs, rows]`; 0 without a label."""

    def reveals_tails_of(self, column: pd.Series) -> bool:
        """Return whether the label can show that a missing value lies past the observed range."""
        return False

    def square_term(self, column: Number, rng: np.random.Generator) -> np.ndarray:
        """Return the column's square as a `[values, 1]` term if the label clearly bends with it.

        Otherwise the result is `[values, 0]`. A score test decides, in a regression of the label
        on this column alone.
        """
        square = standardised(np.square(column.terms[:, -1:]), column.codes)
        rows = np.flatnonzero(self.has_label & (column.codes >= 0))
        if len(rows) < _LEAST_ROWS:
            return square[:, :0]
        line = np.c_[np.ones(len(square)), column.terms][column.codes[rows]]
        curve = square[column.codes[rows], 0]
        for errors, sds in zip(*self._errors(line, self.label.codes[rows], rng), strict=True):
            beyond_line = curve - line @ np.linalg.lstsq(line * sds[:, None], curve * sds)[0]
            scores = errors * beyond_line
            if abs(scores.sum()) > _CLEAR_BEND * np.linalg.norm(scores):
                return square
        return square[:, :0]

    @abstractmethod
    def _errors(
        self, design: np.ndarray, codes: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Regress these labels on `design`; return the residuals and SDs, `[outputs, rows]`."""


class ClassLabel(LabelModel):
    """A logistic regression of a label with two classes or more."""

    label: Category

    def __init__(self, label: Category) -> None:
        super().__init__(label)
        self._regression = BayesianLogistic(label.classes[label.codes[self.has_label]])

    def terms(self, design: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        codes = self.label.codes.copy()
        codes[~self.has_label] = draw_classes(self.weights @ design[~self.has_label].T, rng)
        return self.label.terms[codes]

    def _errors(
        self, design: np.ndarray, codes: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        classes = np.unique(self.label.classes[codes], return_inverse=True)[1]
        chances = softmax(BayesianLogistic(classes).draw(design, rng) @ design.T, axis=0)
        errors = (classes == np.arange(len(chances))[:, None]) - chances
        return errors[1:], np.sqrt(chances * (1 - chances))[1:]

    def draw(self, design: np.ndarray, rng: np.random.Generator) -> None:
        self.weights = self._regression.draw(design[self._labelled], rng)

    def log_likelihood(self, rows: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        outputs = outputs - outputs.max(axis=0)
        own = outputs[self.label.classes[self.label.codes[rows]], np.arange(len(rows))]
        return (own - np.log(np.exp(outputs).sum(axis=0))) * self.has_label[rows]


class NumberLabel(LabelModel):
    """A linear regression of the label, its square root or its logarithm, whichever fits best."""

    def __init__(self, label: Number) -> None:
        super().__init__(label)
        self._scales = _power_transforms(label)
        self._regression = BayesianLinear(int(self.has_label.sum()))

    def reveals_tails_of(self, column: pd.Series) -> bool:
        if not pd.api.types.is_numeric_dtype(column):
            return False
        labels = np.where(self.has_label, self.label.values[self.label.codes], np.nan)
        pair = pd.DataFrame({"column": column, "label": labels})
        return abs(pair.corr(min_periods=_LEAST_ROWS).to_numpy()[0, 1]) > _CLOSE_RELATION

    def terms(self, design: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        targets = self._targets[self.label.codes]
        targets[~self.has_label] = rng.normal(design[~self.has_label] @ self.weights[0], self._sd)
        return standardised(targets[:, None], np.flatnonzero(self.has_label))

    def _errors(
        self, design: np.ndarray, codes: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        targets = self.label.terms[codes]
        errors = (targets - design @ np.linalg.lstsq(design, targets)[0]).T
        return errors, np.ones(errors.shape)

    def draw(self, design: np.ndarray, rng: np.random.Generator) -> None:
        design, targets = design[self._labelled], self._scales[self.label.codes[self.has_label]]
        gram, products = design.T @ design, design.T @ targets
        explained = (products * self._regression.mode(gram, products)).sum(axis=0)
        best = (np.square(targets).sum(axis=0) - explained).argmin()
        weights, self._sd = self._regression.draw(gram, products[:, best], targets[:, best], rng)
        self.weights, self._targets = weights[None], self._scales[:, best]

    def log_likelihood(self, rows: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        errors = (self._targets[self.label.codes[rows]] - outputs[0]) / self._sd
        return -np.square(errors) / 2 * self.has_label[rows]


def label_model(labels: pd.Series, table: pd.DataFrame) -> LabelModel:
    """Return the model that suits the labels: one of classes, or one of a quantity.

    Words are classes, and so are up to five distinct numbers. Numbers that are given as text are
    a quantity only if the predictors follow their order.

    Args:
        labels: Each row's outcome, with at least two distinct values.
        table: The predictors, with the same index.
    """
    if not pd.api.types.is_numeric_dtype(labels):
        numbers = pd.to_numeric(labels.astype("str"), errors="coerce").astype(float)
        if np.isfinite(numbers).sum() == labels.count() and follow_a_trend(numbers, table):
            return NumberLabel(Number.of(numbers.to_numpy(), with_tails=False))
    if isinstance(label := coded(labels), Number):
        return NumberLabel(label)
    # Any class may be the analysis's event, so only those too small to learn from share a model.
    own = int((labels.value_counts() >= _LEAST_IN_A_CLASS).sum())
    return ClassLabel(Category.of(labels, max(label.classes.max(), min(own, CLASSES.most)) + 1))


def _power_transforms(label: Number) -> np.ndarray:
    """Return the `[values, powers]` Box-Cox transforms, scaled so that residuals are comparable."""
    observed = label.codes[label.codes >= 0]
    values = label.values
    if values[0] < 0:
        return label.terms[:, :1]
    if values[0] == 0:
        values = values + values[values > 0].min()
    ratios = values / np.exp(np.log(values[observed]).mean())
    scales = np.column_stack([ratios**p / p if p else np.log(ratios) for p in _POWERS])
    return (scales - scales[observed].mean(axis=0)) / ratios[observed].std()

"""Logistic regression with missingness indicators, and its odds ratios."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, ndtri
from sklearn.linear_model import LogisticRegression
from sklearn.utils import Tags

from lacuna.core.blocks import Matrix, as_dense
from lacuna.core.errors import LacunaError
from lacuna.core.limits import TERMS
from lacuna.core.parameters import Positive
from lacuna.core.privacy import LEAST_PATIENTS
from lacuna.core.splits import Split
from lacuna.models.head import Head, in_row_order
from lacuna.targets import target_of


@dataclass(frozen=True)
class Terms:
    """The regression's columns: values in steps from their mean, then marks of what is missing.

    A step is an SD, or the difference between a column's two values. A category's most common
    level is its reference, which the levels of under ten rows join.

    Attributes:
        marks: For each mark, the columns that it stands for, which are all missing together.
        fields: The columns of each category that has a mark.
        references: For each column, its category's reference, or -1.
    """

    columns: np.ndarray
    means: np.ndarray
    steps: np.ndarray
    marks: list[np.ndarray]
    fields: list[np.ndarray]
    references: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, roles: np.ndarray) -> "Terms":
        """The terms for these training rows, given each column's role."""
        low, high, missing = np.fmin.reduce(X), np.fmax.reduce(X), np.isnan(X)
        used, fields, references = low < high, [], np.full(len(low), -1)
        # Of two columns that say the same, each would get half of the effect.
        scaled = np.nan_to_num((X[:, used] - low[used]) / (high - low)[used], nan=-1).round(5)
        used[used] = ~pd.Index([column.tobytes() for column in scaled.T]).duplicated()
        for role in np.unique(roles[np.char.startswith(roles, "category")]):
            counts = (X[:, (levels := np.flatnonzero(roles == role))] != 0).sum(axis=0)
            used[levels] &= (counts >= LEAST_PATIENTS) & (levels != levels[counts.argmax()])
            references[levels] = levels[counts.argmax()]
            fields += [levels] * int(len(X) - counts.sum() >= LEAST_PATIENTS)
        patterns: dict[bytes, list[int]] = {}
        for column in np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0)):
            patterns.setdefault(missing[:, column].tobytes(), []).append(int(column))
        own, low, high = X[:, used], low[used], high[used]
        two_valued = ~((own > low) & (own < high)).any(axis=0)
        steps = np.where(two_valued, high - low, np.nanstd(own, axis=0))
        marks = list(map(np.array, patterns.values()))
        return cls(
            np.flatnonzero(used), np.nanmean(own, axis=0), steps, marks, fields, references[used]
        )

    def of(self, X: np.ndarray) -> np.ndarray:
        """The value of each term in these rows."""
        return np.column_stack(
            [
                np.nan_to_num((X[:, self.columns] - self.means) / self.steps),
                *(np.isnan(X[:, own]).mean(axis=1) for own in self.marks),
                *(~X[:, levels].any(axis=1) for levels in self.fields),
            ]
        )


@dataclass(repr=False, eq=False, kw_only=True)
class Logistic(Head):
    """The textbook model: a gap gets the mean and a mark. Several classes go each against the rest.

    Args:
        prior_sd: Of a normal prior on each log odds ratio, which keeps it finite.
        roles: Each column's, as `Blocks.describe` gives them; None takes all for numbers.
    """

    prior_sd: Positive = 1.0
    roles: Sequence[str] | None = None

    def check_settings(self) -> None:
        target_of(self.outcome).require_classes("Logistic")

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        super().fit(X, y, groups)
        terms = self.terms_.of(as_dense(self._validate(X, reset=False)))
        design = np.column_stack([terms, np.ones(len(terms))])
        patients = np.arange(len(design)) if groups is None else np.asarray(groups)
        chances = expit(terms @ self.coef_.T + self.intercept_)
        events = np.ravel(y)[:, None] == self.classes_[-len(self.coef_) :]
        sides = zip(chances.T, events.T, strict=True)
        self.errors_ = np.array([self._standard_errors(design, *each, patients) for each in sides])
        return self

    def _standard_errors(
        self, design: np.ndarray, chances: np.ndarray, events: np.ndarray, patients: np.ndarray
    ) -> np.ndarray:
        """Wald's or, where a patient has several rows, the sandwich estimate by patient."""
        prior = np.diag(np.r_[np.full(design.shape[1] - 1, self.prior_sd**-2), 0])
        covariance = np.linalg.inv(design.T * (chances * (1 - chances)) @ design + prior)
        if pd.Index(patients).has_duplicates:
            by_row = pd.DataFrame(design * (events - chances)[:, None])
            gradients = by_row.groupby(patients).sum().to_numpy()
            covariance = covariance @ (gradients.T @ gradients + prior) @ covariance
        return np.sqrt(np.diag(covariance)[:-1])

    def odds_ratios(self) -> pd.DataFrame:
        """A row a class and term: the `columns` that it stands for, its `reference` and `step`."""
        terms, count = self.terms_, len(self.terms_.marks) + len(self.terms_.fields)
        described = {
            "columns": [*terms.columns[:, None], *terms.marks, *terms.fields],
            "reference": [*terms.references, *[-1] * count],
            "step": [*terms.steps, *[np.nan] * count],
        }
        sides = np.array([0, -1, 1])[:, None] * ndtri(0.975)
        tables = {
            name: pd.DataFrame(
                described
                | dict(
                    zip(("odds_ratio", "low", "high"), np.exp(slopes + sides * errors), strict=True)
                )
            )
            for name, slopes, errors in zip(
                self.classes_[::-1], self.coef_[::-1], self.errors_[::-1], strict=False
            )
        }
        return pd.concat(dict(reversed(tables.items())), names=["class"]).reset_index("class")

    def _tune_and_fit(self, X: Matrix, target: np.ndarray, splits: list[Split]) -> np.ndarray:
        remedy = "drop a category with many levels, or use model=linear"
        TERMS.check(X.shape[1], "model=logistic", remedy)
        X, parts = as_dense(X), []
        for fit, held_out in splits:
            self._fit_rows(X[fit], target[fit])
            parts.append(self._scores(X[held_out]))
        if not self._fit_rows(X, target).shape[1]:
            raise LacunaError("no predictor varies among the training episodes")
        return in_row_order(parts, splits)

    def _fit_rows(self, X: np.ndarray, target: np.ndarray) -> np.ndarray:
        roles = np.array(["number"] * X.shape[1] if self.roles is None else self.roles)
        self.terms_, count = Terms.fit(X, roles), len(self.classes_)
        design, lines = self.terms_.of(X), []
        for own in range(count == 2, count):
            solver = LogisticRegression(C=self.prior_sd**2, solver="newton-cholesky", tol=1e-8)
            if (events := (target == own).sum()) and design.shape[1]:
                solver.fit(design, target == own)
                lines.append(np.r_[solver.coef_[0], solver.intercept_])
            else:  # this fold lacks a rare class, or the only values that differ
                odds = max(events, 1) / (len(X) - events)
                lines.append(np.r_[np.zeros(design.shape[1]), np.log(odds)])
        self.coef_, self.intercept_ = np.array(lines)[:, :-1], np.array(lines)[:, -1]
        return design

    def _scores(self, X: Matrix) -> np.ndarray:
        odds = self.terms_.of(as_dense(X)) @ self.coef_.T + self.intercept_
        return odds if odds.shape[1] == 1 else log_expit(odds)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

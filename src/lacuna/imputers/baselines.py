"""The baseline imputers: nearest neighbours, chained regressions and chained forests."""

import warnings
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer

from lacuna.core.limits import DONOR_ROWS, MATRIX, STANDARDISED, Repeats, Size
from lacuna.core.parameters import Seed
from lacuna.imputers.base import Imputer
from lacuna.imputers.chains import Chain, Forest, Line
from lacuna.imputers.support import Support


class Baseline(Imputer):
    """The base class of the imputers that wrap one of scikit-learn's.

    It standardises the columns for that imputer, and moves each estimate to the nearest value
    that its column can hold (see `Support`).
    """

    @abstractmethod
    def _fit_filler(self, scores: np.ndarray) -> Any:
        """Fit on standardised rows, and return an object of plain arrays that has `transform`."""

    def _fit(self, X: np.ndarray, column_groups: np.ndarray) -> None:
        self.supports_ = [Support.of(column) for column in X.T]
        self.varying_ = np.flatnonzero([support.varies for support in self.supports_])
        if len(self.varying_):
            X = X[:, self.varying_].astype(float)
            self.means_, self.sds_ = np.nanmean(X, axis=0), np.nanstd(X, axis=0)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                self.filler_ = self._fit_filler((X - self.means_) / self.sds_)

    def _estimates(self, X: np.ndarray) -> np.ndarray:
        estimates = np.zeros(X.shape)
        if len(self.varying_):
            scores = (X[:, self.varying_] - self.means_) / self.sds_
            scores = self.filler_.transform(scores.clip(-STANDARDISED, STANDARDISED))
            estimates[:, self.varying_] = scores * self.sds_ + self.means_
        return np.column_stack(list(map(Support.nearest, self.supports_, estimates.T)))


@dataclass(frozen=True)
class Donors:
    """The fitted state of `KNN`: its standardised training `rows`, and the neighbours' `count`."""

    rows: np.ndarray
    count: int

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Return the standardised rows `X` with each gap set to the mean of its neighbours."""
        return KNNImputer(n_neighbors=self.count).fit(self.rows).transform(X)


@dataclass(repr=False, eq=False)
class KNN(Baseline):
    """Fills each gap with the mean of the nearest training rows that have the value.

    Args:
        neighbours: The number of rows that are averaged.

    Example:
        >>> train = [[1, 10], [2, 20], [8, 80], [9, 90]]
        >>> KNN(neighbours=2).fit(train).transform([[1.5, np.nan]]).tolist()
        [[1.5, 15.0]]
    """

    neighbours: Size = 15

    def _fit_filler(self, scores: np.ndarray) -> Any:
        DONOR_ROWS.check(len(scores), "KNN", "use imputer=gplvm or imputer=mice")
        return Donors(scores, self.neighbours)


@dataclass(repr=False, eq=False)
class MICE(Baseline):
    """Fills gaps by chained equations: a Bayesian ridge regression of each column on the others.

    A gap gets the regression's mean, not a random draw. For multiple imputation, use
    `lacuna.imputers.multiple.draw_tables`.

    Args:
        rounds: The largest number of passes over the columns.

    Example:
        >>> train = [[1, 10], [2, 20], [8, 80], [9, 90]]
        >>> MICE().fit(train).transform([[4, np.nan]]).tolist()
        [[4.0, 40.0]]
    """

    rounds: Size = 10

    def _fit_filler(self, scores: np.ndarray) -> Any:
        self._check_width(scores.shape[1])
        return Chain.of(IterativeImputer(max_iter=self.rounds).fit(scores), Line)


@dataclass(repr=False, eq=False)
class MissForest(Baseline):
    """Fills gaps by a forest for each column, fitted on the other columns in turn.

    This is the method of Stekhoven and Buehlmann (2012), with extremely randomised trees.

    Args:
        trees: The number of trees in each forest.
        rounds: The largest number of passes over the columns.
        random_state: The seed of the forests.

    Example:
        >>> train = [[age, age >= 65] for age in range(20, 100)]
        >>> MissForest(trees=10).fit(train).transform([[30, np.nan], [90, np.nan]]).tolist()
        [[30.0, 0.0], [90.0, 1.0]]
    """

    trees: Repeats = 100
    rounds: Size = 5
    random_state: Seed = 0

    def _fit_filler(self, scores: np.ndarray) -> Any:
        self._check_width(scores.shape[1])
        MATRIX.check(
            int(np.count_nonzero(~np.isnan(scores))) * self.trees * self.rounds,
            "MissForest's trees, which grow with the observed cells",
            "lower imputer.trees or imputer.rounds, or use imputer=gplvm",
        )
        forest = ExtraTreesRegressor(
            self.trees,
            min_samples_leaf=3,
            max_features=0.5,
            n_jobs=-1,
            random_state=self.random_state,
        )
        return Chain.of(IterativeImputer(forest, max_iter=self.rounds).fit(scores), Forest)

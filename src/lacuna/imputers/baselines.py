"""scikit-learn's imputers, on standardised columns and held to what each column can hold."""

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
    @abstractmethod
    def _fitted(self, scores: np.ndarray) -> Any:
        """Plain arrays that can `transform` other standardised rows."""

    def _fit(self, X: np.ndarray, column_groups: np.ndarray) -> None:
        self.supports_ = [Support.of(column) for column in X.T]
        self.varying_ = np.flatnonzero([support.varies for support in self.supports_])
        if len(self.varying_):
            X = X[:, self.varying_].astype(float)
            self.means_, self.sds_ = np.nanmean(X, axis=0), np.nanstd(X, axis=0)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                self.filler_ = self._fitted((X - self.means_) / self.sds_)

    def _estimates(self, X: np.ndarray) -> np.ndarray:
        estimates = np.zeros(X.shape)
        if len(self.varying_):
            scores = (X[:, self.varying_] - self.means_) / self.sds_
            scores = self.filler_.transform(scores.clip(-STANDARDISED, STANDARDISED))
            estimates[:, self.varying_] = scores * self.sds_ + self.means_
        return np.column_stack(list(map(Support.nearest, self.supports_, estimates.T)))


@dataclass(frozen=True)
class Donors:
    rows: np.ndarray
    count: int

    def transform(self, X: np.ndarray) -> np.ndarray:
        return KNNImputer(n_neighbors=self.count).fit(self.rows).transform(X)


@dataclass(repr=False, eq=False)
class KNN(Baseline):
    """The mean of the nearest training rows that have the value."""

    neighbours: Size = 15

    def _fitted(self, scores: np.ndarray) -> Any:
        DONOR_ROWS.check(len(scores), "KNN", "use imputer=gplvm or imputer=mice")
        return Donors(scores, self.neighbours)


@dataclass(repr=False, eq=False)
class MICE(Baseline):
    """Chained Bayesian ridge regressions, each giving its mean."""

    rounds: Size = 10

    def _fitted(self, scores: np.ndarray) -> Any:
        self._check_width(scores.shape[1])
        return Chain.of(IterativeImputer(max_iter=self.rounds).fit(scores), Line)


@dataclass(repr=False, eq=False)
class MissForest(Baseline):
    """Chained forests (Stekhoven and Buehlmann 2012), of extremely randomised trees."""

    trees: Repeats = 100
    rounds: Size = 5
    random_state: Seed = 0

    def _fitted(self, scores: np.ndarray) -> Any:
        self._check_width(scores.shape[1])
        MATRIX.check(
            int(np.count_nonzero(~np.isnan(scores))) * self.trees * self.rounds,
            "each cell in each of MissForest's trees",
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

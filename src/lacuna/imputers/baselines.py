"""scikit-learn's imputers, on standardised columns and held to what each column can hold."""

import warnings
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from lacuna.core.parameters import Count, Seed
from lacuna.imputers.base import Imputer
from lacuna.imputers.support import Support


class Baseline(Imputer):
    max_columns: ClassVar[int] = 400

    @abstractmethod
    def _imputer(self) -> Any: ...

    def _fit(self, X: np.ndarray, column_groups: np.ndarray) -> None:
        self.supports_ = [Support.of(column) for column in X.T]
        self.varying_ = np.flatnonzero([support.varies for support in self.supports_])
        self._refuse_wider_than(self.max_columns, len(self.varying_))
        if len(self.varying_):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                steps = make_pipeline(StandardScaler(), self._imputer())
                self.steps_ = steps.fit(X[:, self.varying_].astype(float))

    def _estimates(self, X: np.ndarray) -> np.ndarray:
        estimates = np.zeros(X.shape)
        if len(self.varying_):
            scores = self.steps_.transform(X[:, self.varying_].astype(float))
            estimates[:, self.varying_] = self.steps_[0].inverse_transform(scores)
        return np.column_stack(list(map(Support.nearest, self.supports_, estimates.T)))


@dataclass(repr=False, eq=False)
class KNN(Baseline):
    """The mean of the nearest training rows that have the value."""

    max_columns: ClassVar[int] = 10_000

    neighbours: Count = 15

    def _imputer(self) -> Any:
        return KNNImputer(n_neighbors=self.neighbours)


@dataclass(repr=False, eq=False)
class MICE(Baseline):
    """Chained Bayesian ridge regressions, each giving its mean."""

    rounds: Count = 10

    def _imputer(self) -> Any:
        return IterativeImputer(max_iter=self.rounds)


@dataclass(repr=False, eq=False)
class MissForest(Baseline):
    """Chained forests (Stekhoven and Buehlmann 2012), of extremely randomised trees."""

    trees: Count = 100
    rounds: Count = 5
    random_state: Seed = 0

    def _imputer(self) -> Any:
        forest = ExtraTreesRegressor(
            self.trees,
            min_samples_leaf=3,
            max_features=0.5,
            n_jobs=-1,
            random_state=self.random_state,
        )
        return IterativeImputer(forest, max_iter=self.rounds)

"""A fitted `IterativeImputer` as plain arrays, which are small, and outlast its version."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

_ROWS_AT_ONCE = 2000


@dataclass(frozen=True)
class Line:
    slopes: np.ndarray
    intercept: float

    @classmethod
    def of(cls, regression: Any) -> Self:
        return cls(regression.coef_, float(regression.intercept_))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X @ self.slopes + self.intercept


@dataclass(frozen=True)
class Forest:
    """All trees' nodes, depth first, so that a node's left child comes right after it.

    Attributes:
        columns: What each node splits on; negative for a leaf.
        numbers: A split's threshold, or a leaf's value.
    """

    roots: np.ndarray
    columns: np.ndarray
    numbers: np.ndarray
    rights: np.ndarray

    @classmethod
    def of(cls, forest: Any) -> Self:
        trees = [each.tree_ for each in forest.estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        numbers = [np.where(t.feature < 0, t.value[:, 0, 0], t.threshold) for t in trees]
        rights = [tree.children_right + root for tree, root in zip(trees, roots, strict=True)]
        return cls(
            roots,
            np.concatenate([tree.feature for tree in trees]).astype(np.int16),
            np.concatenate(numbers).astype(np.float32),
            np.concatenate(rights).astype(np.int32),
        )

    def predict(self, X: np.ndarray) -> np.ndarray:
        X, nodes = X.astype(np.float32), np.repeat(self.roots, len(X))
        walking = np.arange(len(nodes))
        while len(walking := walking[self.columns[nodes[walking]] >= 0]):
            at = nodes[walking]
            goes_left = X[walking % len(X), self.columns[at]] <= self.numbers[at]
            nodes[walking] = np.where(goes_left, at + 1, self.rights[at])
        return self.numbers[nodes].reshape(-1, len(X)).mean(axis=0, dtype=float)


@dataclass(frozen=True)
class Chain:
    """From the `means`, each step predicts one column's gaps from some others."""

    means: np.ndarray
    steps: list[tuple[int, np.ndarray, Line | Forest]]

    @classmethod
    def of(cls, fitted: Any, kind: type[Line | Forest]) -> Self:
        steps = [(int(at), others, kind.of(own)) for at, others, own in fitted.imputation_sequence_]
        return cls(fitted.initial_imputer_.statistics_, steps)

    def transform(self, X: np.ndarray) -> np.ndarray:
        missing = np.isnan(X)
        X = np.where(missing, self.means, X)
        for column, others, regression in self.steps:
            gaps = np.flatnonzero(missing[:, column])
            for start in range(0, len(gaps), _ROWS_AT_ONCE):
                rows = gaps[start : start + _ROWS_AT_ONCE]
                X[rows, column] = regression.predict(X[np.ix_(rows, others)])
        return X

"""A fitted scikit-learn `IterativeImputer`, copied into plain arrays.

The arrays are smaller than the original, and still load under another version of scikit-learn.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

_ROWS_AT_ONCE = 2000


@dataclass(frozen=True)
class Line:
    """A fitted linear regression: `[columns]` slopes and an intercept."""

    slopes: np.ndarray
    intercept: float

    @classmethod
    def of(cls, regression: Any) -> Self:
        """Copy the coefficients of a fitted scikit-learn linear model."""
        return cls(regression.coef_, float(regression.intercept_))

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the `[rows]` predictions for `X`, which is `[rows, columns]`."""
        return X @ self.slopes + self.intercept


@dataclass(frozen=True)
class Forest:
    """A fitted regression forest, with the nodes of all its trees in the same arrays.

    The nodes are in depth-first order, so a node's left child comes right after it.

    Attributes:
        roots: The index of each tree's first node.
        columns: The column that each node splits on; negative for a leaf.
        numbers: Each node's threshold if it splits, or its prediction if it is a leaf.
        rights: The index of each node's right child.
    """

    roots: np.ndarray
    columns: np.ndarray
    numbers: np.ndarray
    rights: np.ndarray

    @classmethod
    def of(cls, forest: Any) -> Self:
        """Copy the trees of a fitted scikit-learn forest."""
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
        """Return the `[rows]` means of the trees' predictions for `X`, `[rows, columns]`."""
        X, nodes = X.astype(np.float32), np.repeat(self.roots, len(X))
        walking = np.arange(len(nodes))
        while len(walking := walking[self.columns[nodes[walking]] >= 0]):
            at = nodes[walking]
            goes_left = X[walking % len(X), self.columns[at]] <= self.numbers[at]
            nodes[walking] = np.where(goes_left, at + 1, self.rights[at])
        return self.numbers[nodes].reshape(-1, len(X)).mean(axis=0, dtype=float)


@dataclass(frozen=True)
class Chain:
    """The sequence of regressions by which an `IterativeImputer` fills gaps.

    Attributes:
        means: The `[columns]` values that the gaps start from.
        steps: In order, the column to fill, the columns that predict it, and the regression.
    """

    means: np.ndarray
    steps: list[tuple[int, np.ndarray, Line | Forest]]

    @classmethod
    def of(cls, fitted: Any, kind: type[Line | Forest]) -> Self:
        """Copy a fitted `IterativeImputer`, whose regressions are all of this `kind`."""
        steps = [(int(at), others, kind.of(own)) for at, others, own in fitted.imputation_sequence_]
        return cls(fitted.initial_imputer_.statistics_, steps)

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Return a copy of `X`, `[rows, columns]`, with its gaps filled by each step in turn."""
        missing = np.isnan(X)
        X = np.where(missing, self.means, X)
        for column, others, regression in self.steps:
            gaps = np.flatnonzero(missing[:, column])
            for start in range(0, len(gaps), _ROWS_AT_ONCE):
                rows = gaps[start : start + _ROWS_AT_ONCE]
                X[rows, column] = regression.predict(X[np.ix_(rows, others)])
        return X

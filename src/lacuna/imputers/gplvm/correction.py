"""A correction of each column's estimates, learned from their errors on hidden training cells."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_CENTRES = 200
_PENALTIES = np.array([0.3, 1, 3, 10, 30, 100, 1e6])
_OUTLIER = 2  # Errors are clipped at this multiple of the median absolute error.


@dataclass(frozen=True)
class Correction:
    """A kernel ridge regression of one column's error on the row as the GPLVM filled it.

    The GPLVM is trained to explain whole rows. This regression is trained on imputation itself, so
    it finds what matters to one column only, such as a floor or an interaction.

    Attributes:
        relevance: The `[2, columns]` weights of the columns in the kernel's two distances.
        centres: The `[centres, columns]` filled rows to which the kernel compares a row.
        weights: The regression's coefficient for each centre.
    """

    relevance: np.ndarray
    centres: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(
        cls, filled: np.ndarray, errors: np.ndarray, relevance: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """Fit the regression, with the penalty that has the least leave-one-out error.

        Args:
            filled: The `[rows, columns]` scores of rows in which the column was hidden and filled.
            errors: Each row's true score minus its filled one.
            relevance: The column's entry in the result of `relevances`.

        Returns:
            The correction, and each row's predicted error as learned without that row.
        """
        centres = filled[:_CENTRES]
        sizes, axes = np.linalg.eigh(_similarity(centres, centres, relevance))
        basis = axes / np.sqrt(sizes.clip(1e-6))
        features = _similarity(filled, centres, relevance) @ basis
        sizes, axes = np.linalg.eigh(features.T @ features)
        features = features @ axes
        # Huber's one-step estimate: it aims at the median, as the mean absolute error does.
        limit = _OUTLIER * np.median(np.abs(errors))
        target = errors.clip(-limit, limit) / np.mean(np.abs(errors) <= limit)
        shrink = 1 / (sizes[:, None] + _PENALTIES)
        weights, leverage = (target @ features)[:, None] * shrink, np.square(features) @ shrink
        left_out = (features @ weights - leverage * target[:, None]) / (1 - leverage)
        best = np.square(target[:, None] - left_out).sum(axis=0).argmin()
        return cls(relevance, centres, basis @ (axes @ weights[:, best])), left_out[:, best]

    def __call__(self, filled: np.ndarray) -> np.ndarray:
        """Return what to add to the column's score in each of these filled rows."""
        return _similarity(filled, self.centres, self.relevance) @ self.weights


def relevances(covariance: np.ndarray) -> np.ndarray:
    """Return `[columns, 2, columns]`: how much each column matters to each other one.

    The first weighting goes by the correlations in `covariance`, and the second by its partial
    correlations. Each has unit length.
    """
    found = []
    for matrix, floor, own in [(covariance, 0.05, 0.7), (np.linalg.inv(covariance), 0.02, 0.35)]:
        scale = np.sqrt(np.diag(matrix))
        weights = np.abs(matrix) / np.outer(scale, scale) + floor
        np.fill_diagonal(weights, own)
        found.append(weights / np.linalg.norm(weights, axis=1, keepdims=True))
    return np.stack(found, axis=1)


def _similarity(rows: np.ndarray, centres: np.ndarray, relevance: np.ndarray) -> np.ndarray:
    broad, direct = (_squared_distances(rows * r, centres * r) for r in relevance)
    return (np.exp(-0.15 * broad) + np.exp(-0.6 * broad)) / 4 + np.exp(-direct) / 2


def _squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1) - 2 * a @ b.T

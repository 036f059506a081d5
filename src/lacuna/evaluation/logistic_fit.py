"""A small logistic regression under many weightings of its rows, as a bootstrap needs."""

import numpy as np
from scipy.special import expit

_MOST_STEPS = 60
# Newton's method squares its error, so a resample's last step leaves one of about 0.0004.
_EXACT, _CLOSE_ENOUGH = 1e-9, 0.02
_LEAST_INFORMATION = 1e-6


class LogisticFit:
    """The unpenalised regression of 0-or-1 `labels` on a few `columns`, with a fixed `offset`.

    The coefficients are NaN where the likelihood has no single maximum. That is so if the labels
    are all the same, if the columns separate them, or if a column repeats the others.

    Attributes:
        coefficients: One for each column, with every row counted once.

    >>> fit = LogisticFit(np.array([0, 1, 1, 1]), np.ones((4, 1)))
    >>> expit(fit.coefficients).round(2).tolist()
    [0.75]
    """

    def __init__(
        self, labels: np.ndarray, columns: np.ndarray, offset: np.ndarray | float = 0
    ) -> None:
        count = columns.shape[1]
        self._labels, self._offset = labels, offset
        self.coefficients = np.full(count, np.nan)
        if np.linalg.matrix_rank(columns) < count:
            return
        # On orthonormal columns, one limit on the steps and one tolerance suit any input.
        basis, triangle = np.linalg.qr(columns / np.sqrt(len(labels)))
        self._basis, self._to_columns = basis * np.sqrt(len(labels)), np.linalg.inv(triangle).T
        self._products = np.einsum("ri,rj->rij", self._basis, self._basis).reshape(len(labels), -1)
        self._start = self._newton(np.ones((1, len(labels))), np.zeros((1, count)), _EXACT)
        [self.coefficients] = self._start @ self._to_columns

    def refitted(self, weights: np.ndarray) -> np.ndarray:
        """The `[draws, columns]` coefficients under `[draws, rows]` weights."""
        if np.isnan(self.coefficients).any():
            return np.tile(self.coefficients, (len(weights), 1))
        return self._newton(weights, self._start, _CLOSE_ENOUGH) @ self._to_columns

    def _newton(self, weights: np.ndarray, current: np.ndarray, tolerance: float) -> np.ndarray:
        """All draws share the one row of `current` at first, which makes the first step cheap."""
        count = current.shape[1]
        found, moving = np.full((len(weights), count), np.nan), np.arange(len(weights))
        for _ in range(_MOST_STEPS):
            risks = expit(current @ self._basis.T + self._offset)
            gradient = (weights * (self._labels - risks)) @ self._basis
            information = (weights * (risks * (1 - risks))) @ self._products
            information = information.reshape(-1, count, count)
            is_flat = np.linalg.eigvalsh(information)[:, 0] < _LEAST_INFORMATION
            information[is_flat] = np.eye(count)
            step = np.linalg.solve(information, gradient[..., None])[..., 0]
            size = np.linalg.norm(step, axis=1)
            current = current + step / np.maximum(1, size)[:, None]  # a long step can overshoot
            is_done = (size < tolerance) & ~is_flat
            found[moving[is_done]] = current[is_done]
            goes_on = ~(is_done | is_flat)
            if not goes_on.any():
                break
            moving, current, weights = moving[goes_on], current[goes_on], weights[goes_on]
        return found

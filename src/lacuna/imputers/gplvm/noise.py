"""The distribution of the noise in a row's gaps, given the noise in its observed cells."""

import numpy as np


class ConditionalNoise:
    """Noise ~ N(0, covariance), conditioned in each row on that row's observed cells.

    Only the covariance among a row's gaps is stored, padded with zeros to the most gaps in a row.

    Args:
        missing: The `[rows, columns]` mask of the gaps.
        covariance: The `[columns, columns]` covariance of the noise.
    """

    def __init__(self, missing: np.ndarray, covariance: np.ndarray) -> None:
        self.missing, self.precision = missing, np.linalg.inv(covariance)
        # Neighbouring rows with the same gaps share an inverse.
        is_new = np.r_[True, (missing[1:] != missing[:-1]).any(axis=1)]
        patterns, pattern_of_row = missing[is_new], is_new.cumsum() - 1
        counts = patterns.sum(axis=1)
        places = np.argsort(~patterns, axis=1, kind="stable")[:, : counts.max()]
        blocks = np.zeros((len(patterns), counts.max(), counts.max()))
        for count in np.unique(counts[counts > 0]):
            gaps = places[counts == count, :count]
            own = self.precision[gaps[:, :, None], gaps[:, None, :]]
            blocks[counts == count, :count, :count] = np.linalg.inv(own)
        self._places, self._blocks = places[pattern_of_row], blocks[pattern_of_row]
        self._rows = np.arange(len(missing))[:, None]

    def times_precision(self, vectors: np.ndarray) -> np.ndarray:
        """Return `vectors`, whose last axis is the columns, times the inverse of the covariance."""
        return (vectors.reshape(-1, len(self.precision)) @ self.precision).reshape(vectors.shape)

    def complete(self, vectors: np.ndarray) -> np.ndarray:
        """Return `[rows, vectors, columns]` noise with each gap set to its conditional mean."""
        completed, at = vectors.copy(), (self._rows, slice(None), self._places)
        completed[at] -= self._blocks @ self.times_precision(vectors)[at]
        return completed

    def variances(self) -> np.ndarray:
        """Return the `[rows, columns]` conditional variances, which are 0 at observed cells."""
        found = np.zeros(self.missing.shape)
        found[self._rows, self._places] = np.diagonal(self._blocks, axis1=1, axis2=2)
        return found

    def covariances(self) -> np.ndarray:
        """Return the `[rows, columns, columns]` conditional covariances."""
        found = np.zeros((len(self.missing), self.precision.size))
        found[self._rows[..., None], self._cells()] = self._blocks
        return found.reshape(-1, *self.precision.shape)

    def summed_covariance(self) -> np.ndarray:
        """Return the sum of `covariances()` over the rows, without forming that array."""
        sums = np.bincount(self._cells().ravel(), self._blocks.ravel(), self.precision.size)
        return sums.reshape(self.precision.shape)

    def _cells(self) -> np.ndarray:
        return self._places[:, :, None] * len(self.precision) + self._places[:, None, :]


def order_by_gaps(missing: np.ndarray) -> np.ndarray:
    """Return an order of the rows that puts equal gaps together, for `ConditionalNoise`'s speed."""
    return np.lexsort([*missing.T, missing.sum(axis=1)])

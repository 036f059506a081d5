"""The noise N(0, covariance) in each row's gaps, given the row's observed cells."""

import numpy as np


class Gaps:
    """Holds each row's covariance for its gaps alone, padded with zeros to the most gaps."""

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

    def weigh(self, vectors: np.ndarray) -> np.ndarray:
        """The precision times `[rows, vectors, columns]`, as one product."""
        return (vectors.reshape(-1, len(self.precision)) @ self.precision).reshape(vectors.shape)

    def complete(self, vectors: np.ndarray) -> np.ndarray:
        """With each gap set to the noise's mean there, given the observed cells."""
        completed, at = vectors.copy(), (self._rows, slice(None), self._places)
        completed[at] -= self._blocks @ self.weigh(vectors)[at]
        return completed

    def variances(self) -> np.ndarray:
        found = np.zeros(self.missing.shape)
        found[self._rows, self._places] = np.diagonal(self._blocks, axis1=1, axis2=2)
        return found

    def covariances(self) -> np.ndarray:
        """`[rows, columns, columns]`."""
        found = np.zeros((len(self.missing), self.precision.size))
        found[self._rows[..., None], self._cells()] = self._blocks
        return found.reshape(-1, *self.precision.shape)

    def summed_covariance(self) -> np.ndarray:
        sums = np.bincount(self._cells().ravel(), self._blocks.ravel(), self.precision.size)
        return sums.reshape(self.precision.shape)

    def _cells(self) -> np.ndarray:
        return self._places[:, :, None] * len(self.precision) + self._places[:, None, :]


def alike_together(missing: np.ndarray) -> np.ndarray:
    """An order of the rows in which `Gaps` pads least and shares most."""
    return np.lexsort([*missing.T, missing.sum(axis=1)])

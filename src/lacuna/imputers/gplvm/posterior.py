"""The GPLVM's posterior: the distribution of what the gaps of some rows could hold."""

import hashlib
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from lacuna.core.errors import LacunaError
from lacuna.imputers.gplvm.correction import Correction
from lacuna.imputers.gplvm.decoder import Decoder, Inference, chunks
from lacuna.imputers.gplvm.marginal import Marginal

_EVEN_SHARES = (np.arange(200)[:, None] + 0.5) / 200


class Posterior:
    """The distribution of each cell of some rows, as `GPLVMImputer.posterior` returns it.

    Every result is `[rows, columns]` and in the columns' own units, unless it says otherwise. An
    observed cell keeps its value in all of them, and has a variance of 0.

    Attributes:
        latent: The `[rows, dimensions]` means of q(x), with the most relevant dimension first.
    """

    def __init__(
        self,
        X: np.ndarray,
        modelled: np.ndarray,
        decoder: Decoder | None,
        marginals: list[Marginal],
        corrections: list[Correction | None],
    ) -> None:
        """`X` has gaps only in the `modelled` columns; the other arguments follow their order."""
        self._X, self._modelled, self._decoder, self._marginals = X, modelled, decoder, marginals
        self._missing = np.isnan(X[:, modelled])
        self._centre, self._spread = np.zeros((2, *self._missing.shape))
        relevance = np.argsort(decoder.kernel.squared_lengths if decoder else [])
        self.latent = np.zeros((len(X), len(relevance)))
        if decoder is None:
            return
        for rows, found in self._inferences():
            self.latent[rows], self._centre[rows] = found.mean[:, relevance], found.filled
            self._spread[rows] = found.spread(decoder.tail_degrees)
            for column, correction in enumerate(corrections):
                if correction and len(gaps := np.flatnonzero(found.missing[:, column])):
                    self._centre[rows][gaps, column] += correction(found.filled[gaps])

    @cached_property
    def estimate(self) -> np.ndarray:
        """Each cell's median, rounded to a value that its column can hold."""
        values = self._X.copy()
        for cells, marginal, centre, _ in self._gaps():
            values[cells] = marginal.estimate(centre)
        return values

    @cached_property
    def mean(self) -> np.ndarray:
        """Each cell's mean. In a column of 0 and 1, that is the probability of a 1."""
        return self._moments[0]

    @cached_property
    def variance(self) -> np.ndarray:
        """Each cell's variance."""
        return self._moments[1]

    def quantile(self, share: float) -> np.ndarray:
        """Return the value below which each cell lies with probability `share`."""
        if not 0 < share < 1:
            raise LacunaError(
                "a quantile or an interval's level must be between 0 and 1, like 0.95"
            )
        values = self._X.copy()
        for cells, marginal, centre, spread in self._gaps():
            values[cells] = marginal.quantile(np.array(share), centre, spread)
        return values

    def interval(self, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and upper limits of each cell's central interval with this coverage."""
        low, high = self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)
        return np.minimum(low, self.estimate), np.maximum(high, self.estimate)

    def sample(self, count: int, seed: int = 0, keys: np.ndarray | None = None) -> np.ndarray:
        """Return `[count, rows, columns]` random completions, in which a row's gaps are correlated.

        Args:
            count: The number of draws.
            seed: Together with a row's key, this determines the row's draws.
            keys: An integer for each row. By default it is a hash of the row's content, so equal
                rows get equal draws, and a row's draws do not depend on the other rows.
        """
        keys = np.array([_content_key(row) for row in self._X]) if keys is None else keys
        draws = np.repeat(self._X[None], count, axis=0)
        for rows, found in self._inferences():
            covariance, width = found.gap_covariance(), len(self._modelled)
            scale = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2).clip(0) + ~found.missing)
            correlation = covariance / (scale[:, :, None] * scale[:, None, :])
            correlation[:, range(width), range(width)] = 1 + 1e-9
            noise = [
                np.random.default_rng([seed, k]).normal(size=(count, width)) for k in keys[rows]
            ]
            scores = np.linalg.cholesky(correlation) @ np.array(noise).mT
            for column in np.flatnonzero(found.missing.any(axis=0)):
                gaps, marginal = np.flatnonzero(found.missing[:, column]), self._marginals[column]
                at = rows.start + gaps, column
                values = marginal.quantile(
                    ndtr(scores[gaps, column]).T, self._centre[at], self._spread[at]
                )
                draws[:, at[0], self._modelled[column]] = values
        return draws

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        mean, variance = self._X.copy(), np.zeros(self._X.shape)
        for cells, marginal, centre, spread in self._gaps():
            values = marginal.quantile(_EVEN_SHARES, centre, spread)
            mean[cells], variance[cells] = values.mean(axis=0), values.var(axis=0)
        return mean, variance

    def _gaps(self) -> Iterator[tuple[tuple[np.ndarray, int], Marginal, np.ndarray, np.ndarray]]:
        """Yield the gaps a column at a time: their index, marginal, centres and spreads."""
        for column in np.flatnonzero(self._missing.any(axis=0)):
            gaps, marginal = np.flatnonzero(self._missing[:, column]), self._marginals[column]
            for rows in np.array_split(gaps, 1 + len(gaps) // 10_000):
                centre, spread = self._centre[rows, column], self._spread[rows, column]
                yield (rows, self._modelled[column]), marginal, centre, spread

    def _inferences(self) -> Iterator[tuple[slice, Inference]]:
        if self._decoder is None:
            return
        for rows in chunks(*self._missing.shape):
            pairs = zip(self._marginals, self._X[rows, self._modelled].T, strict=True)
            scores = np.column_stack([marginal.warp.forward(values) for marginal, values in pairs])
            yield rows, self._decoder.infer(scores)


def _content_key(row: np.ndarray) -> int:
    content = np.nan_to_num(row, nan=np.inf).tobytes()  # NaN has many bit patterns.
    return int.from_bytes(hashlib.blake2b(content, digest_size=7).digest())

"""A trained GPLVM as plain arrays: from a row's observed scores to q(x), and on to its gaps."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from lacuna.imputers.gplvm.gaps import Gaps, alike_together
from lacuna.imputers.gplvm.kernel import Kernel

_NEWTON_STEPS, _DAMPING = 4, 0.7  # a fixed number, so that no row depends on its batch
_EM_STEPS, _STRIDE, _LEAST_NOISE = (10, 25), 1.8, 1e-5
_ROWS_AT_ONCE, _CELLS_AT_ONCE = 256, 2**20


def chunks(n_rows: int, width: int) -> Iterator[slice]:
    """Sets of rows small enough to hold a `width` by `width` matrix for each."""
    size = max(1, min(_ROWS_AT_ONCE, _CELLS_AT_ONCE // width**2))
    return (slice(start, start + size) for start in range(0, n_rows, size))


class Inference:
    """The Gaussian posterior of x and the noise, for the decoder made linear around q(x)."""

    def __init__(
        self,
        gaps: Gaps,
        scores: np.ndarray,
        start: np.ndarray,
        values: np.ndarray,
        slopes: np.ndarray,
    ) -> None:
        self.gaps, self.slopes = gaps, slopes
        self.seen_slopes = gaps.complete(slopes)
        residuals = gaps.complete(np.nan_to_num(scores - values)[:, None])
        weighted = gaps.weigh(self.seen_slopes)
        self.latent_precision = np.eye(start.shape[1]) + weighted @ self.seen_slopes.mT
        gradient = (weighted @ residuals.mT)[..., 0] - start
        step = np.linalg.solve(self.latent_precision, gradient[..., None]).mT
        self.mean = start + step[:, 0]
        self.variance = 1 / np.diagonal(self.latent_precision, axis1=1, axis2=2)
        self.noise = (residuals - step @ self.seen_slopes)[:, 0]
        self.filled = values + (step @ slopes)[:, 0] + self.noise

    @cached_property
    def latent_covariance(self) -> np.ndarray:
        return np.linalg.inv(self.latent_precision)

    def gap_covariance(self) -> np.ndarray:
        unseen = self.slopes - self.seen_slopes
        return self.gaps.covariances() + unseen.mT @ self.latent_covariance @ unseen

    def spread(self, tail_degrees: float) -> np.ndarray:
        """Each gap's SD: wider in a row that the model fits badly, as under a t distribution."""
        unseen = self.slopes - self.seen_slopes
        variance = self.gaps.variances() + (self.latent_covariance @ unseen * unseen).sum(axis=1)
        surprise = (self.gaps.weigh(self.noise) * self.noise).sum(1) + np.square(self.mean).sum(1)
        odd = (tail_degrees + surprise) / (tail_degrees + (~self.gaps.missing).sum(axis=1))
        return np.sqrt(variance * odd[:, None])

    def noise_scatter(self) -> np.ndarray:
        """The sum over the rows of E[noise noise']."""
        seen = self.seen_slopes.reshape(-1, self.noise.shape[1])
        uncertain = (self.latent_covariance @ self.seen_slopes).reshape(seen.shape)
        return self.noise.T @ self.noise + self.gaps.summed_covariance() + seen.T @ uncertain


@dataclass(frozen=True)
class Decoder:
    """scores = weights k(z, x) + noise, with noise ~ N(0, covariance).

    Attributes:
        anchors: Training rows' latent means. A new row starts from the one that fits it best.
        anchor_variance: The variance that it starts with.
        tail_degrees: Of the t distribution by which a row's misfit widens its intervals.
    """

    kernel: Kernel
    weights: np.ndarray
    covariance: np.ndarray
    anchors: np.ndarray
    anchor_variance: np.ndarray
    tail_degrees: float = 10

    def infer(self, scores: np.ndarray) -> Inference:
        """Damped Gauss-Newton steps on q(x), with the gaps integrated out."""
        gaps = Gaps(np.isnan(scores), self.covariance)
        mean, variance = self._start(scores)
        for _ in range(_NEWTON_STEPS):
            found = Inference(gaps, scores, mean, *self._linear_at(mean, variance))
            mean, variance = mean + _DAMPING * (found.mean - mean), found.variance
        return found

    def with_correlated_noise(
        self, scores: np.ndarray, mean: np.ndarray, variance: np.ndarray, each: Callable = map
    ) -> Self:
        """Learns by EM what the columns share beyond x, around these rows' q(x).

        `each` is a `map`, which may use threads.
        """
        covariance, width = self.covariance, scores.shape[1]
        order = alike_together(np.isnan(scores))
        parts = [order[rows] for rows in chunks(*scores.shape)]

        def scatter_of(covariance: np.ndarray, rows: np.ndarray) -> np.ndarray:
            gaps = Gaps(np.isnan(scores[rows]), covariance)
            linear = self._linear_at(mean[rows], variance[rows])
            return Inference(gaps, scores[rows], mean[rows], *linear).noise_scatter()

        # As many rows of independent noise are added as it takes to hold a wide table in check.
        prior_rows = width / 4 + 4 * width**2 / max(len(scores), 1)
        # EM is slow for a column that is mostly gaps, and stopping early weakens its relations.
        least_known = (1 + (~np.isnan(scores)).sum(axis=0).min()) / (1 + len(scores))
        for _ in range(round(np.clip(6 / least_known, *_EM_STEPS))):
            prior = prior_rows * np.diag(np.diag(covariance))
            scatter = sum(each(partial(scatter_of, covariance), parts), prior)
            stepped = (scatter + scatter.T) / (2 * (len(scores) + prior_rows))
            stepped += _LEAST_NOISE * np.eye(width)
            further = covariance + _STRIDE * (stepped - covariance)
            covariance = further if np.linalg.eigvalsh(further - stepped / 2)[0] > 0 else stepped
        # An overfitted covariance flatters its own rows, so their misfit must count for less.
        return replace(self, covariance=covariance, tail_degrees=self.tail_degrees + prior_rows)

    @cached_property
    def _starts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each possible start's mean, variance and scores."""
        anchors = np.vstack([np.zeros_like(self.anchor_variance), self.anchors])
        variances = np.broadcast_to(self.anchor_variance, anchors.shape)
        return anchors, variances, self.kernel.psi1(anchors, variances) @ self.weights.T

    def _start(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        anchors, variances, values = self._starts
        weighted = values / np.diag(self.covariance)
        misfit = ~np.isnan(scores) @ (weighted * values).T - 2 * np.nan_to_num(scores) @ weighted.T
        best = (misfit + np.square(anchors).sum(axis=1)).argmin(axis=1)
        return anchors[best], variances[best]

    def _linear_at(self, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """E[f(x)], and its `[rows, dimensions, columns]` derivatives by the mean of x."""
        psi1, inducing = self.kernel.psi1(mean, variance), self.kernel.inducing
        values = psi1 @ self.weights.T
        pulls = psi1 @ (inducing[:, :, None] * self.weights.T[:, None]).reshape(len(inducing), -1)
        slopes = pulls.reshape(*mean.shape, -1) - mean[..., None] * values[:, None]
        return values, slopes / (self.kernel.squared_lengths + variance)[..., None]

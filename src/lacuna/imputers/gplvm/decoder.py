"""A trained GPLVM as plain arrays, which infers a row's q(x) and then the scores of its gaps."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from lacuna.imputers.gplvm.kernel import Kernel
from lacuna.imputers.gplvm.noise import ConditionalNoise, order_by_gaps

# The number of steps is fixed, so that a row's result does not depend on the rest of its batch.
_NEWTON_STEPS, _DAMPING = 4, 0.7
_EM_STEPS, _STRIDE, _LEAST_NOISE = (10, 25), 1.8, 1e-5
_ROWS_AT_ONCE, _CELLS_AT_ONCE = 256, 2**20


def chunks(n_rows: int, width: int) -> Iterator[slice]:
    """Yield slices of few enough rows that a `width` by `width` matrix for each fits in memory."""
    size = max(1, min(_ROWS_AT_ONCE, _CELLS_AT_ONCE // width**2))
    return (slice(start, start + size) for start in range(0, n_rows, size))


class Inference:
    """The Gaussian posterior of x and of the noise, under a decoder made linear around `start`.

    Args:
        conditional: The noise, conditioned on these rows' observed cells.
        scores: The `[rows, columns]` scores, with NaN for a gap.
        start: The `[rows, dimensions]` points at which the decoder was made linear.
        values: The decoder's `[rows, columns]` output there.
        slopes: The `[rows, dimensions, columns]` derivatives of that output.

    Attributes:
        mean, variance: The `[rows, dimensions]` moments of the new q(x).
        missing: The `[rows, columns]` mask of the gaps.
        filled: The scores, with each gap set to its posterior mean.
    """

    def __init__(
        self,
        conditional: ConditionalNoise,
        scores: np.ndarray,
        start: np.ndarray,
        values: np.ndarray,
        slopes: np.ndarray,
    ) -> None:
        self.conditional, self.missing, self.slopes = conditional, conditional.missing, slopes
        self.seen_slopes = conditional.complete(slopes)
        residuals = conditional.complete(np.nan_to_num(scores - values)[:, None])
        weighted = conditional.times_precision(self.seen_slopes)
        self.latent_precision = np.eye(start.shape[1]) + weighted @ self.seen_slopes.mT
        gradient = (weighted @ residuals.mT)[..., 0] - start
        step = np.linalg.solve(self.latent_precision, gradient[..., None]).mT
        self.mean = start + step[:, 0]
        self.variance = 1 / np.diagonal(self.latent_precision, axis1=1, axis2=2)
        self.noise = (residuals - step @ self.seen_slopes)[:, 0]
        self.filled = values + (step @ slopes)[:, 0] + self.noise

    @cached_property
    def latent_covariance(self) -> np.ndarray:
        """The `[rows, dimensions, dimensions]` posterior covariance of x."""
        return np.linalg.inv(self.latent_precision)

    def gap_covariance(self) -> np.ndarray:
        """Return the `[rows, columns, columns]` covariance of the scores; 0 at observed cells."""
        unseen = self.slopes - self.seen_slopes
        return self.conditional.covariances() + unseen.mT @ self.latent_covariance @ unseen

    def spread(self, tail_degrees: float) -> np.ndarray:
        """Return the `[rows, columns]` SDs of the gaps' scores.

        They are wider in a row that the model fits badly, as under a t distribution with
        `tail_degrees` degrees of freedom.
        """
        unseen = self.slopes - self.seen_slopes
        from_latent = (self.latent_covariance @ unseen * unseen).sum(axis=1)
        weighted_noise = self.conditional.times_precision(self.noise)
        misfit = (weighted_noise * self.noise).sum(1) + np.square(self.mean).sum(1)
        inflation = (tail_degrees + misfit) / (tail_degrees + (~self.missing).sum(axis=1))
        return np.sqrt((self.conditional.variances() + from_latent) * inflation[:, None])

    def noise_scatter(self) -> np.ndarray:
        """Return the `[columns, columns]` sum over the rows of E[noise noise'], for EM."""
        seen = self.seen_slopes.reshape(-1, self.noise.shape[1])
        uncertain = (self.latent_covariance @ self.seen_slopes).reshape(seen.shape)
        return self.noise.T @ self.noise + self.conditional.summed_covariance() + seen.T @ uncertain


@dataclass(frozen=True)
class Decoder:
    """The map from a latent point to a row: scores = weights k(z, x) + noise.

    Attributes:
        kernel: The kernel k, with its inducing points z.
        weights: The `[columns, inducing points]` weights of each column's posterior mean.
        covariance: The `[columns, columns]` covariance of the noise.
        anchors: The latent means of some training rows. A new row's q(x) starts from the one that
            fits it best.
        anchor_variance: The `[dimensions]` variance that q(x) starts with.
        tail_degrees: The degrees of freedom with which a row's misfit widens its intervals.
    """

    kernel: Kernel
    weights: np.ndarray
    covariance: np.ndarray
    anchors: np.ndarray
    anchor_variance: np.ndarray
    tail_degrees: float = 10

    def infer(self, scores: np.ndarray) -> Inference:
        """Find the posterior of `[rows, columns]` scores with gaps, by Gauss-Newton steps."""
        conditional = ConditionalNoise(np.isnan(scores), self.covariance)
        mean, variance = self._start(scores)
        for _ in range(_NEWTON_STEPS):
            found = Inference(conditional, scores, mean, *self._linear_at(mean, variance))
            mean, variance = mean + _DAMPING * (found.mean - mean), found.variance
        return found

    def with_correlated_noise(
        self, scores: np.ndarray, mean: np.ndarray, variance: np.ndarray, map_chunks: Callable = map
    ) -> Self:
        """Return a copy whose noise has a full covariance, learned by expectation maximisation.

        Args:
            scores: The `[rows, columns]` training scores, with NaN for a gap.
            mean, variance: The `[rows, dimensions]` moments of those rows' q(x), which stay fixed.
            map_chunks: A function like `map`, which may spread the rows over threads.
        """
        covariance, width = self.covariance, scores.shape[1]
        order = order_by_gaps(np.isnan(scores))
        parts = [order[rows] for rows in chunks(*scores.shape)]

        def scatter_of(covariance: np.ndarray, rows: np.ndarray) -> np.ndarray:
            conditional = ConditionalNoise(np.isnan(scores[rows]), covariance)
            linear = self._linear_at(mean[rows], variance[rows])
            return Inference(conditional, scores[rows], mean[rows], *linear).noise_scatter()

        # Imaginary rows of independent noise act as a prior. A wider table needs more of them.
        prior_rows = width / 4 + 4 * width**2 / max(len(scores), 1)
        # EM is slow for a column that is mostly gaps, and stopping early weakens its relations.
        least_known = (1 + (~np.isnan(scores)).sum(axis=0).min()) / (1 + len(scores))
        for _ in range(round(np.clip(6 / least_known, *_EM_STEPS))):
            prior = prior_rows * np.diag(np.diag(covariance))
            scatter = sum(map_chunks(partial(scatter_of, covariance), parts), prior)
            stepped = (scatter + scatter.T) / (2 * (len(scores) + prior_rows))
            stepped += _LEAST_NOISE * np.eye(width)
            further = covariance + _STRIDE * (stepped - covariance)
            covariance = further if np.linalg.eigvalsh(further - stepped / 2)[0] > 0 else stepped
        # An overfitted covariance understates its own rows' misfit, which must then count for less.
        return replace(self, covariance=covariance, tail_degrees=self.tail_degrees + prior_rows)

    @cached_property
    def _starts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean, the variance and the decoded scores of each q(x) that a row may start from."""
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
        """Return E[f(x)], and its `[rows, dimensions, columns]` derivatives by the mean of x."""
        psi1, inducing = self.kernel.psi1(mean, variance), self.kernel.inducing
        values = psi1 @ self.weights.T
        pulls = psi1 @ (inducing[:, :, None] * self.weights.T[:, None]).reshape(len(inducing), -1)
        slopes = pulls.reshape(*mean.shape, -1) - mean[..., None] * values[:, None]
        return values, slopes / (self.kernel.squared_lengths + variance)[..., None]

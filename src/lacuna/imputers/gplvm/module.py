"""The Bayesian GPLVM as a Pyro model in a Lightning module. It never uses Pyro's global store."""

import numpy as np
import pyro
import pytorch_lightning as pl
import torch
from pyro.distributions import Normal
from pyro.infer import TraceMeanField_ELBO
from torch import Tensor, nn

from lacuna.core.limits import MATRIX
from lacuna.imputers.gplvm.bound import Statistics, collapsed_bound
from lacuna.imputers.gplvm.decoder import Decoder
from lacuna.imputers.gplvm.kernel import Kernel

_LEAST_NOISE = 1e-3
# A model that starts with short length scales ends up predicting only the mean.
_FIRST_LENGTH, _FIRST_LOG_VARIANCE = 3.0, -2.0
_STEPS_A_BATCH = 20
_ANCHORS, _ROWS_A_POINT = 100, 12


class BayesianGPLVM(pl.LightningModule):
    """The model of Titsias and Lawrence (2010), trained on its collapsed variational bound.

    Each row has a latent x ~ N(0, I), and each column is a Gaussian process of x plus its own
    noise. With more rows than `batch_size`, a new batch is drawn every 20 steps, and its q(x)
    starts from what the model infers by then.

    Args:
        scores: The `[rows, columns]` warped training table, with NaN for a gap. The other
            arguments are those of `GPLVMImputer`.

    Attributes:
        table: All the training scores.
        scores: The rows of the current batch.
        mean, log_variance: The `[batch, dimensions]` parameters of q(x).
    """

    scores: Tensor

    def __init__(
        self,
        scores: np.ndarray,
        *,
        dimensions: int,
        inducing: int,
        batch_size: int,
        learning_rate: float,
        seed: int,
    ) -> None:
        super().__init__()
        self.table, self.learning_rate = scores, learning_rate
        self.batch_size, self.rng = batch_size, np.random.default_rng(seed)
        batch = self._draw_batch()
        self.register_buffer("scores", torch.from_numpy(batch), persistent=False)
        # With more dimensions or inducing points, the model would memorise a small table.
        most = max(2, len(batch) // _ROWS_A_POINT)
        points, unexplained = _principal_components(batch, min(dimensions, most))
        self.mean = _parameter(0.9 * points)
        self.log_variance = _parameter(np.full(points.shape, _FIRST_LOG_VARIANCE))
        self.inducing = _parameter(points[: min(inducing, 2 * most)])
        MATRIX.check(
            len(batch) * len(self.inducing) ** 2,
            "the GPLVM's array of all pairs of inducing points for each row of a batch",
            "lower imputer.inducing or imputer.batch_size",
        )
        self.log_squared_lengths = _parameter(np.full(points.shape[1], 2 * np.log(_FIRST_LENGTH)))
        self.log_amplitude = _parameter(np.array(0.5))
        self.log_noise = _parameter(np.log(unexplained))

    @property
    def kernel(self) -> Kernel:
        """The kernel at the current parameters."""
        return Kernel(self.inducing, self.log_squared_lengths.exp(), self.log_amplitude.exp())

    @property
    def noise(self) -> Tensor:
        """The noise variance of each column."""
        return self.log_noise.exp() + _LEAST_NOISE

    def model(self) -> None:
        """Declare Pyro's model: the prior of x, and the bound on the likelihood of the batch."""
        with pyro.plate("rows", len(self.scores)):
            pyro.sample("x", Normal(torch.zeros_like(self.mean), 1.0).to_event(1))
        # The processes are integrated out, and x in closed form under the guide.
        pyro.factor("y", collapsed_bound(self.kernel, self.noise, self._statistics())[0])

    def guide(self) -> None:
        """Declare Pyro's guide q(x), a Gaussian with a diagonal covariance for each row."""
        with pyro.plate("rows", len(self.scores)):
            pyro.sample("x", Normal(self.mean, (self.log_variance / 2).exp()).to_event(1))

    def training_step(self, step: int) -> Tensor:
        """Return the negative bound per row of the batch."""
        if step and step % _STEPS_A_BATCH == 0 and len(self.table) > self.batch_size:
            self._next_batch()
        return TraceMeanField_ELBO().differentiable_loss(self.model, self.guide) / len(self.scores)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self.learning_rate, fused=True)

    @torch.no_grad()
    def statistics(self, scores: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> Statistics:
        """Return the bound's statistics for any rows' scores, given the moments of their q(x)."""
        tensors = (torch.from_numpy(array).to(self.device) for array in (mean, variance, scores))
        return Statistics.of(self.kernel, *tensors)

    @torch.no_grad()
    def decoder(self, sums: Statistics | None = None) -> Decoder:
        """Return the model as NumPy arrays, fitted to `sums` or else to the current batch."""
        _, weights = collapsed_bound(self.kernel, self.noise, sums or self._statistics())
        kernel = Kernel(*map(_array, vars(self.kernel).values()))
        anchors, variance = _array(self.mean[:_ANCHORS]), _array(self.log_variance.exp().mean(0))
        return Decoder(kernel, _array(weights), np.diag(_array(self.noise)), anchors, variance)

    def _statistics(self) -> Statistics:
        return Statistics.of(self.kernel, self.mean, self.log_variance.exp(), self.scores)

    def _draw_batch(self) -> np.ndarray:
        return self.table[self.rng.permutation(len(self.table))[: self.batch_size]]

    @torch.no_grad()
    def _next_batch(self) -> None:
        batch = self._draw_batch()
        found = self.decoder().infer(batch)
        self.scores.copy_(torch.from_numpy(batch))
        for parameter, start in [
            (self.mean, found.mean),
            (self.log_variance, np.log(found.variance)),
        ]:
            parameter.copy_(torch.from_numpy(start))
            self.trainer.optimizers[0].state.pop(parameter)  # Its momentum was for other rows.


def _principal_components(scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's whitened components, and each column's variance that they leave out."""
    filled = np.nan_to_num(scores)
    left, lengths, axes = np.linalg.svd(filled, full_matrices=False)
    residuals = filled - left[:, :count] * lengths[:count] @ axes[:count]
    observed = np.maximum((~np.isnan(scores)).sum(axis=0), 1)
    unexplained = np.square(residuals).sum(axis=0) / observed
    return left[:, :count] * np.sqrt(len(scores)), unexplained.clip(0.1, 1)


def _parameter(values: np.ndarray) -> nn.Parameter:
    return nn.Parameter(torch.tensor(values, dtype=torch.float64))


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy().copy()

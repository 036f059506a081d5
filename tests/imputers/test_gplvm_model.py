"""The GPLVM's mathematics against Monte Carlo and literal, dense readings of the formulas."""

import numpy as np
import pytest
import torch
from scipy import stats

from lacuna.imputers.gplvm.decoder import Decoder, Inference
from lacuna.imputers.gplvm.kernel import JITTER, Kernel
from lacuna.imputers.gplvm.module import BayesianGPLVM
from lacuna.imputers.gplvm.noise import ConditionalNoise

RNG = np.random.default_rng(0)
KERNEL = Kernel(RNG.normal(size=(4, 2)), np.array([0.8, 3.0]), 1.7)


def k(kernel, a, b):
    squares = ((a[:, None] - b) ** 2 / kernel.squared_lengths).sum(axis=2)
    return kernel.amplitude * np.exp(-squares / 2)


def test_the_kernels_expectations_equal_monte_carlo():
    mean, variance = RNG.normal(size=(3, 2)), RNG.uniform(0.1, 1, (3, 2))
    weights = np.array([[1.0, 0], [1, 1], [0, 1]])
    draws = [
        k(KERNEL, RNG.normal(m, np.sqrt(v), (200_000, 2)), KERNEL.inducing)
        for m, v in zip(mean, variance, strict=True)
    ]
    np.testing.assert_allclose(KERNEL.psi1(mean, variance), np.mean(draws, axis=1), atol=0.005)
    psi2 = np.einsum("nd,nij->dij", weights, [each.T @ each / len(each) for each in draws])
    np.testing.assert_allclose(KERNEL.psi2(mean, variance, weights), psi2, atol=0.015)


@pytest.fixture
def module():
    scores = np.where(RNG.random((12, 3)) < 0.25, np.nan, RNG.normal(size=(12, 3)))
    settings = {"batch_size": 100, "learning_rate": 0.1, "seed": 0}
    module = BayesianGPLVM(scores, dimensions=2, inducing=4, **settings)
    for parameter in module.parameters():
        parameter.data += torch.from_numpy(np.array(RNG.normal(0, 0.3, parameter.shape)))
    return module


def test_the_bound_equals_the_papers_dense_formula(module):
    """Eq. 14 of Titsias and Lawrence, with the expectations by Gauss-Hermite quadrature."""
    decoder = module.decoder()
    kernel, z = decoder.kernel, decoder.kernel.inducing
    mean, variance = module.mean.detach().numpy(), module.log_variance.detach().exp().numpy()
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    nodes = np.stack(np.meshgrid(nodes, nodes), axis=-1).reshape(-1, 2)
    weights = np.outer(weights, weights).ravel() / (2 * np.pi)
    at = np.array(
        [k(kernel, m + np.sqrt(v) * nodes, z) for m, v in zip(mean, variance, strict=True)]
    )
    prior = k(kernel, z, z) + JITTER * kernel.amplitude * np.eye(4)
    bound = -(mean**2 + variance - np.log(variance) - 1).sum() / 2
    for column, scores in enumerate(module.scores.numpy().T):
        seen, beta = ~np.isnan(scores), 1 / decoder.covariance[column, column]
        y, n = scores[seen], seen.sum()
        psi1, psi2 = weights @ at[seen], np.einsum("s,nsi,nsj->ij", weights, at[seen], at[seen])
        inner = np.linalg.inv(beta * psi2 + prior)
        W = beta * np.eye(n) - beta**2 * psi1 @ inner @ psi1.T
        scale = (beta / (2 * np.pi)) ** n * np.linalg.det(prior) * np.linalg.det(inner)
        bound += np.log(scale) / 2 - y @ W @ y / 2 - beta * n * kernel.amplitude / 2
        bound += beta * np.trace(np.linalg.solve(prior, psi2)) / 2
        np.testing.assert_allclose(decoder.weights[column], beta * inner @ psi1.T @ y, rtol=1e-5)
    assert -module.training_step(0).item() * 12 == pytest.approx(bound, rel=1e-8)


def test_inference_equals_conditioning_the_joint_gaussian():
    root, slopes, start = RNG.normal(size=(5, 5)), RNG.normal(size=(2, 5)), RNG.normal(size=2)
    noise, values = root @ root.T, RNG.normal(size=5)
    row = np.array([0.3, np.nan, -1, np.nan, 2])
    gap = np.isnan(row)
    found = Inference(
        ConditionalNoise(gap[None], noise), row[None], start[None], values[None], slopes[None]
    )

    # (x, noise) ~ N(0, prior), and the row is offset + mixing @ (x, noise).
    prior = np.block([[np.eye(2), np.zeros((2, 5))], [np.zeros((5, 2)), noise]])
    mixing, offset = np.hstack([slopes.T, np.eye(5)]), values - start @ slopes
    gain = prior @ mixing[~gap].T @ np.linalg.inv(mixing[~gap] @ prior @ mixing[~gap].T)
    mean, covariance = gain @ (row - offset)[~gap], prior - gain @ mixing[~gap] @ prior
    np.testing.assert_allclose(found.mean[0], mean[:2])
    np.testing.assert_allclose(found.filled[0], offset + mixing @ mean)
    np.testing.assert_allclose(
        found.gap_covariance()[0], mixing @ covariance @ mixing.T, atol=1e-10
    )
    np.testing.assert_allclose(found.noise_scatter(), (covariance + np.outer(mean, mean))[2:, 2:])


def test_rows_with_different_gaps_are_each_conditioned_on_their_own_cells():
    rng = np.random.default_rng(0)
    root, vectors = rng.normal(size=(4, 4)), rng.normal(size=(6, 2, 4))
    noise, missing = (
        root @ root.T,
        np.array([[0, 1, 0, 1]] * 2 + [[0] * 4, [1] * 4, *np.eye(4)[::2]], bool),
    )
    completed, covariances = vectors.copy(), np.zeros((6, 4, 4))
    for row, gap in enumerate(missing):
        gain = noise[gap][:, ~gap] @ np.linalg.inv(noise[~gap][:, ~gap])
        completed[row][:, gap] = vectors[row][:, ~gap] @ gain.T
        covariances[row][np.ix_(gap, gap)] = noise[gap][:, gap] - gain @ noise[~gap][:, gap]
    gaps = ConditionalNoise(missing, noise)
    np.testing.assert_allclose(gaps.complete(vectors), completed, atol=1e-9)
    np.testing.assert_allclose(gaps.covariances(), covariances, atol=1e-9)
    np.testing.assert_allclose(gaps.variances(), covariances.diagonal(0, 1, 2), atol=1e-9)
    np.testing.assert_allclose(gaps.summed_covariance(), covariances.sum(axis=0), atol=1e-9)


def test_the_decoders_slopes_equal_finite_differences():
    decoder = Decoder(KERNEL, RNG.normal(size=(3, 4)), np.eye(3), np.zeros((1, 2)), np.ones(2))
    mean, variance = RNG.normal(size=(1, 2)), np.array([[0.2, 0.5]])
    values, slopes = decoder._linear_at(mean, variance)
    moved, _ = decoder._linear_at(mean + 1e-6 * np.eye(2), variance.repeat(2, axis=0))
    np.testing.assert_allclose(slopes[0], (moved - values) / 1e-6, atol=1e-5)


def test_em_finds_the_noises_covariance_through_the_gaps():
    truth = np.array([[1, 0.8, 0], [0.8, 1, -0.4], [0, -0.4, 1]])
    scores = stats.multivariate_normal(cov=truth).rvs(5000, RNG)
    scores[scores[:, 1] > 0.5, 0] = np.nan
    flat = Decoder(KERNEL, np.zeros((3, 4)), np.eye(3), np.zeros((1, 2)), np.ones(2))
    found = flat.with_correlated_noise(scores, np.zeros((5000, 2)), np.ones((5000, 2)))
    np.testing.assert_allclose(found.covariance, truth, atol=0.06)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_gives_the_cpus_bound(module):
    expected = module.training_step(0).item()
    assert module.cuda().training_step(0).item() == pytest.approx(expected, rel=1e-8)

"""The kernel, the solver, the layer and each penalty, against independent references."""

import cvxpy as cp
import numpy as np
import pytest
import torch
from cvxpylayers.torch import CvxpyLayer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from torch import from_numpy as tensor

from lacuna.core.errors import LacunaError
from lacuna.models.csvm.gram import Dense, LowRank
from lacuna.models.csvm.kernel import Rows, expected_rbf, own_kernel
from lacuna.models.csvm.layer import SVMLayer
from lacuna.models.csvm.machine import Expansion, Machine
from lacuna.models.csvm.module import ConstrainedSVM
from lacuna.models.csvm.solver import Dual
from tests.awkward import exhaustive

RNG = np.random.default_rng(0)
N, GAMMA = 24, np.array([0.5, 0.2, 0.9])
MEAN, NEW = RNG.normal(size=(N, 3)), RNG.normal(size=(7, 3))
VARIANCE = RNG.uniform(0.2, 1, (N, 3)) * (RNG.random((N, 3)) < 0.4) * [1, 1, 0]
SIGNS = np.where(MEAN[:, 0] + RNG.normal(size=N) > 0.2, 1.0, -1.0)
COSTS = np.where(SIGNS > 0, 3.0, 2.0)
DRAWS = MEAN + np.sqrt(VARIANCE) * RNG.normal(size=(4, N, 3))
PENALTIES = ["deviation", "squared_similarity", "linear_similarity"]


def rbf(first, second):
    return rbf_kernel(first * np.sqrt(GAMMA), second * np.sqrt(GAMMA), gamma=1)


def test_the_expected_kernel_equals_monte_carlo():
    noise = np.random.default_rng(1).normal(size=(2, 200_000, 6, 3))
    first, second = MEAN[:6] + np.sqrt(VARIANCE[:6]) * noise
    pairs = [
        [np.exp(-np.square(x - z) @ GAMMA).mean() for z in second.swapaxes(0, 1)]
        for x in first.swapaxes(0, 1)
    ]
    sampled = np.array(pairs)
    rows = Rows.of(MEAN[:6], VARIANCE[:6])
    np.testing.assert_allclose(expected_rbf(rows, rows, tensor(GAMMA)), sampled, atol=3e-3)
    assert np.abs(sampled - rbf(MEAN[:6], MEAN[:6])).max() > 0.1
    np.fill_diagonal(sampled, 1)
    np.testing.assert_allclose(own_kernel(rows, tensor(GAMMA)), sampled, atol=3e-3)


@pytest.mark.parametrize("scale", [0.01, 1, 20])
@pytest.mark.parametrize("other", [0 * VARIANCE, VARIANCE[::-1].copy()], ids=["certain", "not"])
def test_the_kernels_series_equals_the_closed_form(scale, other):
    gamma, far = scale * GAMMA, MEAN + 1e6
    widths = 1 + 2 * gamma * (VARIANCE[:, None] + other)
    expected = (np.exp(-gamma * (MEAN[:, None] - MEAN) ** 2 / widths) / np.sqrt(widths)).prod(2)
    found = expected_rbf(Rows.of(far, VARIANCE), Rows.of(far, other), tensor(gamma))
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-12)


def test_a_width_far_below_the_gaps_spread_is_refused():
    with pytest.raises(LacunaError, match="gamma is too large"):
        own_kernel(Rows.of(MEAN, VARIANCE), tensor(1e6 * GAMMA))


def primal(features, loss, extra=lambda w: 0):
    w, bias = cp.Variable(features.shape[1]), cp.Variable()
    slack = cp.pos(1 - cp.multiply(SIGNS, features @ w + bias))
    errors = COSTS @ (slack if loss == "hinge" else cp.square(slack))
    cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + errors + extra(w))).solve("CLARABEL")
    return w.value, bias.value


@pytest.mark.parametrize("low_rank", [False, True])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("penalty", PENALTIES)
def test_each_dual_gives_its_primals_solution(penalty, loss, low_rank):
    # A square root of the kernel of all these points is an exact, explicit feature map.
    points, lam = np.vstack([*DRAWS, NEW]), 0.3
    values, vectors = np.linalg.eigh(rbf(points, points))
    features = vectors[:, values > 1e-11] * np.sqrt(values[values > 1e-11])
    fresh, *others, new = np.split(features, N * np.arange(1, 5))
    earlier = np.array([primal(each, loss)[0] for each in others])
    extra = {
        "deviation": lambda w: lam / 2 * sum(cp.sum_squares(w - each) for each in earlier),
        "squared_similarity": lambda w: lam / 2 * cp.sum_squares(earlier @ w),
        "linear_similarity": lambda w: lam * cp.sum(earlier @ w),
    }
    w, bias = primal(fresh, loss, extra[penalty])
    assert np.abs(new @ (w - primal(fresh, loss)[0])).max() > 0.05

    landmarks = Rows.of(points) if low_rank else None
    machine = Machine(tensor(SIGNS), tensor(COSTS), tensor(GAMMA), loss, landmarks)
    expansion, found = machine.train(penalty, Rows.of(MEAN), tensor(DRAWS), torch.tensor(3 * lam))
    decisions = expansion.at(Rows.of(NEW), tensor(GAMMA)) + found
    np.testing.assert_allclose(decisions, new @ w + bias, atol=5e-3)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_the_expected_kernels_dual_gives_its_primals_solution(loss):
    rows = Rows.of(MEAN, VARIANCE)
    kernel = own_kernel(rows, tensor(GAMMA)).numpy()
    root = np.linalg.cholesky(kernel)
    w, bias = primal(root, loss)
    expansion, found = Machine(tensor(SIGNS), tensor(COSTS), tensor(GAMMA), loss).plain(rows)
    expected = Expansion(rows, tensor(np.linalg.solve(root.T, w))).at(Rows.of(NEW), tensor(GAMMA))
    decisions = expansion.at(Rows.of(NEW), tensor(GAMMA)) + found
    np.testing.assert_allclose(decisions, expected.numpy() + bias, atol=1e-4)


@pytest.mark.parametrize("repeated", [False, True])
@pytest.mark.parametrize("gamma", [1e-3, 2])
@pytest.mark.parametrize("C", [1e-3, 1, 1e4])
def test_the_solver_closes_the_duality_gap_on_hard_problems(C, gamma, repeated):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(150, 2)).round(0 if repeated else 9)
    signs = np.where(X[:, 0] + rng.normal(size=150) > 1, 1.0, -1.0)
    kernel, targets = rbf_kernel(X, gamma=gamma), signs + rng.normal(size=150) * repeated
    lower, upper = np.minimum(0, C * signs), np.maximum(0, C * signs)
    w, bias = Dual(Dense(tensor(kernel)), targets, lower, upper).solve()
    margins = targets - kernel @ w - bias
    primal_value = w @ kernel @ w / 2 + np.maximum(lower * margins, upper * margins).sum()
    assert primal_value == pytest.approx(targets @ w - w @ kernel @ w / 2, rel=1e-5)
    assert abs(w.sum()) < 1e-5 * C
    assert ((lower <= w) & (w <= upper)).all()


def test_a_low_rank_kernel_solves_like_the_matrix_that_it_stands_for():
    factor, sides = tensor(RNG.normal(size=(40, 5))), tensor(RNG.normal(size=(30, 2)))
    thin = LowRank(factor, torch.ones(5).double(), torch.ones(40).double()).minus(factor[:, :2] / 2)
    whole = factor @ factor.T + torch.eye(40) - factor[:, :2] @ factor[:, :2].T / 4
    found = thin.solve(torch.arange(30), torch.ones(30).double(), sides)
    np.testing.assert_allclose(found, np.linalg.solve(whole[:30, :30] + torch.eye(30), sides))


def layer_inputs(C):
    root = np.linalg.cholesky(rbf(MEAN, MEAN))
    arrays = root, SIGNS + 0.1 * MEAN[:, 1], COSTS * C * (1 + 0.01 * MEAN[:, 2])
    return [tensor(each).requires_grad_() for each in arrays]


def bounds(costs):
    return -costs * tensor(SIGNS < 0), costs * tensor(SIGNS > 0)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # from the stock layer
@pytest.mark.parametrize("C", [1, 1000])
def test_the_fast_layer_has_the_stock_layers_solution_and_gradients(C):
    w, root = cp.Variable(N), cp.Parameter((N, N))
    targets, lower, upper = vectors = [cp.Parameter(N) for _ in range(3)]
    balanced = cp.sum(w) == 0
    objective = cp.Minimize(cp.sum_squares(root.T @ w) / 2 - targets @ w)
    stock = CvxpyLayer(
        cp.Problem(objective, [balanced, w >= lower, w <= upper]),
        [root, *vectors],
        [w, balanced.dual_variables[0]],
        solver="DIFFCP",
        solver_args={"eps": 1e-11, "mode": "dense", "max_iters": 200_000},
    )
    fast, found = SVMLayer(N), []
    for layer in (stock, lambda root, *vectors: fast(root @ root.T, *vectors)):
        inputs = root, targets, costs = layer_inputs(C)
        weights, bias = layer(root, targets, *bounds(costs))
        loss = (tensor(rbf(NEW, MEAN)) @ weights + bias).sin().sum()
        found.append([weights.detach(), bias.detach(), *torch.autograd.grad(loss, inputs)])
    for theirs, ours in zip(*found, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("C", [1e-3, 1, 1000])
def test_the_fast_layers_gradients_equal_finite_differences(C):
    layer = SVMLayer(N)

    def solve(root, targets, costs):
        return layer(root @ root.T, targets, *bounds(costs))

    assert torch.autograd.gradcheck(solve, layer_inputs(C), eps=1e-6, atol=1e-4, fast_mode=True)


def test_with_no_free_vector_the_bias_is_libsvms_and_has_a_gradient():
    signs, kernel = np.resize([1.0, -1.0], N), tensor(rbf(MEAN, MEAN)).requires_grad_()
    layer, limits = (
        SVMLayer(N),
        (tensor(signs).clamp(max=0) / 100, tensor(signs).clamp(min=0) / 100),
    )
    weights, bias = layer(kernel, tensor(signs), *limits)
    assert (weights.abs() == 0.01).all()
    libsvm = SVC(C=0.01, kernel="precomputed").fit(rbf(MEAN, MEAN), signs)
    assert bias.item() == pytest.approx(libsvm.intercept_[0], abs=1e-7)
    assert torch.autograd.gradcheck(
        lambda k: layer((k + k.T) / 2, tensor(signs), *limits)[1], kernel, fast_mode=True
    )


@pytest.mark.parametrize("loss", [exhaustive("hinge"), "squared_hinge"])
@pytest.mark.parametrize("penalty", ["expected_kernel", *PENALTIES])
def test_the_modules_gradients_in_its_settings_equal_finite_differences(penalty, loss):
    module = ConstrainedSVM(SVMLayer(N), tensor(GAMMA), 2.0, 0.5, penalty, loss)
    data = Rows.of(MEAN, VARIANCE), tensor(SIGNS), Rows.of(NEW, VARIANCE[:7]), tensor(DRAWS)
    names = ["log_C", "log_relevance"]
    if penalty != "expected_kernel":
        names.append("log_lam")

    def decisions(*values):
        return torch.func.functional_call(module, dict(zip(names, values, strict=True)), data)

    settings = [module.get_parameter(name) for name in names]
    assert all(g.abs().min() > 1e-4 for g in torch.autograd.grad(module(*data)[0], settings))
    assert torch.autograd.gradcheck(decisions, settings, eps=1e-5, atol=1e-4, fast_mode=True)


@pytest.mark.parametrize("penalty", ["expected_kernel", *PENALTIES])
def test_the_module_makes_its_tensors_on_its_own_device(penalty):
    data = Rows.of(MEAN, VARIANCE), tensor(SIGNS), Rows.of(NEW), tensor(DRAWS)
    layer, gamma = SVMLayer(N), tensor(GAMMA)
    expected = ConstrainedSVM(layer, gamma, penalty=penalty)(*data)
    with torch.device("meta"):  # where a tensor made without a device now goes
        found = ConstrainedSVM(layer, gamma, penalty=penalty)(*data)
    torch.testing.assert_close(found, expected)

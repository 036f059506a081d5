"""The SVM's dual problem as a cvxpylayers layer, with a solver written for that problem."""

from importlib.util import find_spec
from typing import Any

import cvxpy as cp
import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

from lacuna.core.errors import LacunaError
from lacuna.models.csvm.gram import Dense
from lacuna.models.csvm.solver import Dual

_THREADS = ThreadpoolController()


class SVMLayer(torch.nn.Module):
    """A differentiable layer that solves the dual problem of an SVM:

        minimise w'Kw / 2 - targets'w, subject to lower <= w <= upper and sum(w) = 0

    A layer takes no batch and cannot be pickled. It solves on the CPU, and returns its results on
    the kernel's device.

    Args:
        rows: The number of training rows, which is the same in every call.
    """

    def __init__(self, rows: int) -> None:
        if find_spec("cvxpylayers") is None:
            raise LacunaError(
                "tuning an SVM needs cvxpylayers; run pip install cvxpylayers, which needs a C++ "
                "compiler on Python 3.14, and WSL on Windows"
            )
        from cvxpylayers.interfaces.base import SolverInterface
        from cvxpylayers.torch import CvxpyLayer

        super().__init__()
        self.rows = rows
        self._kernel = cp.Parameter((rows, rows))
        self._vectors = targets, lower, upper = [cp.Parameter(rows) for _ in range(3)]
        self._weights, gain = cp.Variable(rows), cp.Variable()
        balanced = cp.sum(self._weights) == 0
        # Without psd_wrap, or with the linear term in the objective, CVXPY needs gigabytes.
        problem = cp.Problem(
            cp.Minimize(cp.quad_form(self._weights, cp.psd_wrap(self._kernel)) / 2 - gain),
            [
                balanced,
                self._weights >= lower,
                self._weights <= upper,
                gain == targets @ self._weights,
            ],
        )
        self._bias = balanced.dual_variables[0]
        solver = SolverInterface.from_parametric_functions(self._solve, self._solve, self._derive)
        solver.canon_solver, solver.supports_quad_obj = "CLARABEL", True
        self.layer = CvxpyLayer(
            problem, [self._kernel, *self._vectors], [self._weights, self._bias], solver
        )

    def forward(
        self, kernel: Tensor, targets: Tensor, lower: Tensor, upper: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the `[rows]` weights w and the bias, which are differentiable in all four inputs.

        Args:
            kernel: The `[rows, rows]` matrix K.
            targets: For a plain SVM, each row's class as 1 or -1.
            lower, upper: The bounds of each weight. For a plain SVM, they are 0 and C for class 1,
                and -C and 0 for class -1.
        """
        inputs = (each.cpu().double() for each in (kernel, targets, lower, upper))
        with torch.device("cpu"):  # The caller may have set another default device.
            weights, bias = self.layer(*inputs)
        return weights.to(kernel.device), bias.to(kernel.device)

    @_THREADS.wrap(limits=1, user_api="blas")
    def _solve(self, problem: cp.Problem) -> tuple[None, tuple[Dual, np.ndarray]]:
        kernel, *vectors = (np.asarray(each.value) for each in (self._kernel, *self._vectors))
        dual = Dual(Dense(torch.from_numpy(kernel).contiguous()), *vectors)
        weights, bias = dual.solve()
        self._weights.value, self._bias.value = weights, bias
        return None, (dual, weights)

    @_THREADS.wrap(limits=1, user_api="blas")
    def _derive(self, problem: cp.Problem, state: tuple[Dual, np.ndarray]) -> None:
        dual, weights = state
        given: Any = self._weights.gradient, self._bias.gradient
        gradients = dual.gradients(weights, given[0], float(given[1]))
        pair = np.stack([gradients[0], weights])
        by_kernel = (pair.T / -2) @ pair[::-1].copy()
        parameters: list[Any] = [self._kernel, *self._vectors]
        for parameter, gradient in zip(parameters, [by_kernel, *gradients], strict=True):
            parameter.gradient = gradient

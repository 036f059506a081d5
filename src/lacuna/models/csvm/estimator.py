"""The constrained SVM and the plain one as scikit-learn classifiers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
import torch

from lacuna.core.blocks import total_variance
from lacuna.core.errors import LacunaError
from lacuna.core.limits import MATRIX, KernelRows, Repeats, refuse_unscaled
from lacuna.core.parameters import NotNegative, Positive
from lacuna.core.progress import track
from lacuna.models.csvm.draws import Draws
from lacuna.models.csvm.kernel import PreparedPoints, Rows
from lacuna.models.csvm.machine import Loss, Machine, Method
from lacuna.models.csvm.training import BinaryProblem, Settings
from lacuna.models.imputing import Cells, ImputingHead, TrainingSet

# Tuning starts from these values. Gamma's is first divided by the columns' total variance.
_FIRST_C, _FIRST_GAMMA, _FIRST_LAM = 0.25, 0.7, 1.0
_DRAWS, _DRAWS_IN_A_FOLD = 30, 8
_ROWS_AT_ONCE, _POINTS_AT_ONCE = 512, 4096


@dataclass(frozen=True)
class Decision:
    """A trained SVM's decision function as plain arrays: bias + sum_j weights_j E k(x, point_j).

    Attributes:
        mean, variance: The `[points, used columns]` moments of the support points. The variance
            is None if they are certain.
        weights: Each point's signed weight.
        bias: The intercept.
        gamma: The `[columns]` inverse squared widths of the kernel; 0 for an unused column.
        chosen: The settings that a run reports.
    """

    mean: np.ndarray
    variance: np.ndarray | None
    weights: np.ndarray
    bias: float
    gamma: np.ndarray
    chosen: dict[str, Any]

    def scores(self, cells: Cells, rows: np.ndarray) -> np.ndarray:
        """Return the decision for each of these rows, averaged over what its gaps could hold."""
        new, scores = Rows.of(cells.mean, cells.variance), np.full(len(rows), self.bias)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            block = new[rows[start : start + _ROWS_AT_ONCE]][:, self.gamma > 0]
            for points, weights in self._prepared:
                scores[start : start + len(block)] += (points.expected_rbf(block) @ weights).numpy()
        return scores

    @cached_property
    def _prepared(self) -> list[tuple[PreparedPoints, torch.Tensor]]:
        points, gamma = Rows.of(self.mean, self.variance), torch.tensor(self.gamma[self.gamma > 0])
        blocks = (slice(s, s + _POINTS_AT_ONCE) for s in range(0, len(points), _POINTS_AT_ONCE))
        return [
            (PreparedPoints(points[own], gamma), torch.tensor(self.weights[own])) for own in blocks
        ]


@dataclass(repr=False, eq=False, kw_only=True)
class SVM(ImputingHead):
    """A calibrated support vector classifier with an RBF kernel, on a table with its gaps filled.

    Standardise the columns first. Each fold learns the settings that are None on its own training
    rows, and the final model takes their geometric mean. The settings `imputer`, `balance` and
    `lasso` are those of the base class.

    Args:
        C: The cost of a margin error, as in scikit-learn's `SVC`.
        gamma: The kernel's inverse squared width, as in `SVC`, or a list with one for each column.
            A learned gamma has a value for each column.
        loss: "hinge" or "squared_hinge". None means the hinge, which `SVC` has, if `C` is given,
            and otherwise the squared hinge.
        steps: The number of gradient steps that tune the settings in each fold.
        max_exact_rows: With more training rows than this, the kernel is approximated.
        rank: The number of rows on which the approximate kernel is based.

    Example:
        >>> X = np.random.default_rng(0).normal(size=(100, 2))
        >>> is_far_out = np.hypot(X[:, 0], X[:, 1]) > 1
        >>> SVM(C=1, gamma=0.5).fit(X, is_far_out).predict([[0, 0], [2, 0]]).tolist()
        [False, True]
    """

    C: Positive | None = None
    gamma: Positive | Sequence[NotNegative] | None = None
    loss: Loss | None = None
    steps: Repeats = 16
    max_exact_rows: KernelRows = 5000
    rank: KernelRows = 600

    def _penalty(self, cells: Cells) -> tuple[Method, Draws | None, float | None]:
        """Return the method, the draws that it needs, and its penalty's weight (None to learn)."""
        return "expected_kernel", None, 0.0

    def _fit_parts(self, cells: Cells, labels: np.ndarray, parts: list[TrainingSet]) -> list[Any]:
        refuse_unscaled(cells.mean, "an SVM")
        method, draws, lam = self._penalty(cells)
        loss = self.loss or ("hinge" if self.C else "squared_hinge")
        rows, rng = Rows.of(cells.mean, cells.variance), np.random.default_rng(self.random_state)
        problem = BinaryProblem(rows, labels, draws, method, loss, self.balance == "weights")
        given = {"C": self.C, "gamma": self.gamma, "lam": lam}
        unknown = [name for name, value in given.items() if value is None]
        start = Settings(
            self.C or _FIRST_C, self._first_gamma(cells.mean), _FIRST_LAM if lam is None else lam
        )
        *folds, whole = parts
        if approximate := len(whole.rows) > self.max_exact_rows:
            size = len(whole.rows) * min(self.rank, len(whole.rows))
            MATRIX.check(size, "the approximate kernel", "lower model.rank")
        found, final = [start] * len(folds), start
        if unknown:
            from lacuna.models.csvm.descent import Descent  # CVXPY is slow to import.

            found, self.curve_ = Descent(problem, start, unknown, self.steps, rng).learn(folds)
            final = start.averaged(found, unknown)
        landmarks = None
        if approximate:
            landmarks = Rows(rows.mean[rng.spawn(1)[0].permutation(whole.rows)[: self.rank]])
        jobs = [*zip(folds, found, strict=True), (whole, final)]
        return [
            self._train(problem, part, settings, landmarks, part is whole, rng)
            for part, settings in track(jobs, "Training the SVM")
        ]

    def _first_gamma(self, X: np.ndarray) -> np.ndarray:
        gamma = _FIRST_GAMMA / total_variance(X) if self.gamma is None else self.gamma
        if np.ndim(gamma) and np.size(gamma) != X.shape[1]:
            raise LacunaError(
                f"gamma lists {np.size(gamma)} values for {X.shape[1]} columns; "
                "give one number, or one for each column"
            )
        if not np.any(gamma):
            raise LacunaError("gamma must be above 0 for some column")
        return np.zeros(X.shape[1]) + gamma

    def _train(
        self,
        problem: BinaryProblem,
        part: TrainingSet,
        settings: Settings,
        landmarks: Rows | None,
        is_final: bool,
        rng: np.random.Generator,
    ) -> Decision:
        rows, gamma = part.rows, settings.gamma * part.columns
        used = gamma > 0
        versions = problem.versions(rows, None if is_final else _DRAWS_IN_A_FOLD, rng)
        costs = settings.C * problem.class_weights(rows)[problem.labels[rows].astype(int)]
        machine = Machine(
            problem.signs(rows),
            torch.tensor(costs),
            torch.tensor(gamma[used]),
            problem.loss,
            None if landmarks is None else landmarks[:, used],
        )
        expansion, bias = machine.train(
            problem.method,
            problem.rows[rows][:, used],
            (draw[:, used] for draw in versions),
            torch.tensor(settings.lam, dtype=torch.float64),
        )
        points = expansion.points.to(torch.float64)
        variance = None if points.variance is None else points.variance.numpy()
        chosen = self._reported_settings(problem, settings, used)
        weights = expansion.weights.numpy()
        return Decision(points.mean.numpy(), variance, weights, float(bias), gamma, chosen)

    def _reported_settings(
        self, problem: BinaryProblem, settings: Settings, columns: np.ndarray
    ) -> dict[str, Any]:
        gamma = float(np.median(settings.gamma[columns]))
        return {
            "C": float(settings.C),
            "gamma": gamma,
            "loss": problem.loss,
            "columns": int(columns.sum()),
        }


@dataclass(repr=False, eq=False, kw_only=True)
class ConstrainedSVC(SVM):
    """The constrained SVM of Hu and Du (2020), which learns from the uncertainty of filled gaps.

    It trains and predicts on the imputer's whole posterior, so `imputer` must have one. It takes
    the settings of `SVM` too. The paper has `draws=200, lam=1, pooling="sum", C=10000,
    balance="downsample", lasso=True`.

    Args:
        penalty: How the weight vector w is tied to those of SVMs trained on sampled data sets:
            "deviation", "squared_similarity" or "linear_similarity". "expected_kernel" instead
            averages the kernel over the gaps, and ignores the next three settings. None means
            "deviation" if `draws` or `lam` is given, and otherwise "expected_kernel".
        draws: The number of sampled data sets, the paper's p. None means 30.
        lam: The penalty's weight. None means that it is learned.
        pooling: Whether `lam` weighs the penalty's mean over the sampled SVMs, or its sum.

    Example:
        >>> from lacuna.imputers.gplvm import GPLVMImputer
        >>> X = np.random.default_rng(0).normal(size=(100, 2))
        >>> y = X[:, 0] > 0
        >>> X[::5, 1] = np.nan
        >>> model = ConstrainedSVC(imputer=GPLVMImputer(steps=2), C=1, gamma=0.1).fit(X, y)
        >>> model.predict([[-1, np.nan], [1, np.nan]]).tolist()
        [False, True]
    """

    penalty: Method | None = None
    draws: Repeats | None = None
    lam: NotNegative | None = None
    pooling: Literal["mean", "sum"] = "mean"

    uses_variance: ClassVar[bool] = True

    def _penalty(self, cells: Cells) -> tuple[Method, Draws | None, float | None]:
        asks_for_samples = self.draws is not None or self.lam is not None
        method = self.penalty or ("deviation" if asks_for_samples else "expected_kernel")
        if method == "expected_kernel":
            return super()._penalty(cells)
        # Without gaps, all draws are the same.
        count = 1 if cells.variance is None else self.draws or _DRAWS
        each = min(len(cells.mean), self.max_exact_rows) * cells.mean.shape[1]
        MATRIX.check(count * each, f"{count:,} sampled SVMs", "lower model.draws")
        draws = Draws(self.imputer_, cells.given, count + 1, self.random_state)
        return method, draws, None if self.lam is None else self.lam * self._pooled()

    def _pooled(self) -> int:
        """Return the factor that turns `lam` into a weight on the penalty's mean."""
        return (self.draws or _DRAWS) if self.pooling == "sum" else 1

    def _reported_settings(
        self, problem: BinaryProblem, settings: Settings, columns: np.ndarray
    ) -> dict[str, Any]:
        lam = float(settings.lam / self._pooled()) if self.lam is None else self.lam
        own = {"penalty": problem.method} | ({"lam": lam} if problem.draws else {})
        return super()._reported_settings(problem, settings, columns) | own

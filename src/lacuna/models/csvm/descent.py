"""Tuning of an SVM's C, lambda and kernel widths, by gradient descent on a held-out loss."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from lacuna.core.progress import track
from lacuna.core.splits import Split
from lacuna.models.calibration import platt
from lacuna.models.csvm.layer import SVMLayer
from lacuna.models.csvm.module import ConstrainedSVM
from lacuna.models.csvm.training import BinaryProblem, Settings
from lacuna.models.imputing import TrainingSet

_ROWS_TO_TRAIN, _ROWS_TO_VALIDATE, _DRAWS = 800, 1000, 4  # One step uses at most this many.
_RATE = 0.3
# A normal prior on each column's log gamma keeps the widths together when labels are few.
_PRIOR_SD, _PULL, _LONGEST_STRIDE = 0.7, 0.15, 0.4


@dataclass
class Descent:
    """Learns an SVM's settings by differentiating through its solution.

    Each step trains an SVM on one side of a split, and lowers the log loss, after calibration, on
    the other side.

    Args:
        problem: The training data.
        start: The settings to start from.
        unknown: The names of the settings to learn. The others keep their values in `start`.
        steps: The number of steps for each training set.
        rng: The source of the rows and the draws that each step picks.
    """

    problem: BinaryProblem
    start: Settings
    unknown: Sequence[str]
    steps: int
    rng: np.random.Generator

    def learn(self, parts: list[TrainingSet]) -> tuple[list[Settings], list[float]]:
        """Return the settings learned on each training set, and the mean loss at each step."""
        usable = [part.splits for part in parts]
        if not any(usable):
            return [self.start] * len(parts), []
        layer = SVMLayer(min(_ROWS_TO_TRAIN, *(len(fit) for own in usable for fit, _ in own)))
        found, curves = [self.start] * len(parts), []
        for number in track(np.flatnonzero(list(map(len, usable))), "Tuning the SVM"):
            found[number], curve = self._learn(layer, parts[number].columns, usable[number])
            curves.append(curve)
        return found, np.mean(curves, axis=0).tolist()

    def _learn(
        self, layer: SVMLayer, columns: np.ndarray, splits: list[Split]
    ) -> tuple[Settings, list[float]]:
        start, problem = self.start, self.problem
        gamma = torch.from_numpy(start.gamma * columns)
        module = ConstrainedSVM(layer, gamma, start.C, start.lam, problem.method, problem.loss)
        logs = {name: module.get_parameter(f"log_{name}") for name in self.unknown}
        optimiser, curve = torch.optim.Adam(logs.values(), betas=(0.7, 0.99)), []
        evidence = sum(min(len(held_out), _ROWS_TO_VALIDATE) for _, held_out in splits)
        for step in range(self.steps):
            module.zero_grad()
            loss = self._loss(module, *splits[step % len(splits)])
            loss.backward()
            curve.append(loss.item())
            fade = min(1, 2 * (1 - step / self.steps))
            optimiser.param_groups[0]["lr"] = _RATE * fade
            optimiser.step()
            if "gamma" in logs and (slopes := module.log_relevance.grad) is not None:
                own = module.log_relevance.detach()
                stride = _PULL * (own + _PRIOR_SD**2 * evidence * slopes)
                own -= fade * stride.clamp(-_LONGEST_STRIDE, _LONGEST_STRIDE)
        learned = {name: log.exp().item() for name, log in logs.items()}
        factors = learned.pop("gamma", 1) * module.log_relevance.detach().exp().numpy()
        return replace(start, gamma=start.gamma * factors, **learned), curve

    def _loss(self, module: ConstrainedSVM, fit: np.ndarray, held_out: np.ndarray) -> Tensor:
        problem, labels = self.problem, self.problem.labels
        rows, shares = self._subsample(fit, module.layer.rows)
        new, _ = self._subsample(held_out, min(_ROWS_TO_VALIDATE, len(held_out)))
        # The classes keep their ratio of weight, and a row of the rarer one keeps its C.
        weights = (problem.class_weights(fit) * shares.max() / shares)[labels[rows].astype(int)]
        # At a moderate C, the squared hinge adds far more to the kernel's diagonal than single
        # precision can lose by rounding.
        is_smooth = problem.loss == "squared_hinge" and "C" in self.unknown
        precision = torch.float32 if is_smooth else torch.float64
        scores = module(
            problem.rows[rows].to(precision),
            problem.signs(rows),
            problem.rows[new],
            [draw.to(precision) for draw in problem.versions(rows, _DRAWS, self.rng)],
            torch.from_numpy(weights),
        )
        slope, intercept = platt(scores.detach().numpy(), labels[new])
        return softplus(-problem.signs(new) * (slope * scores + intercept)).mean()

    def _subsample(self, rows: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Pick `size` rows, as evenly from both classes as they allow.

        Returns the picked rows, and the share of each class that was picked.
        """
        sides = [rows[self.problem.labels[rows] == side] for side in (False, True)]
        first = int(np.clip(size // 2, size - len(sides[1]), len(sides[0])))
        counts = np.array([first, size - first])
        picks = [self.rng.choice(*pair, replace=False) for pair in zip(sides, counts, strict=True)]
        return np.hstack(picks), counts / list(map(len, sides))

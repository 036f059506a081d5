"""`model=auto`: a linear model and boosted trees, blended and calibrated on their folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from lacuna.core.blocks import Matrix
from lacuna.core.splits import Split, fold_numbers
from lacuna.models.boosting import LightGBM
from lacuna.models.head import Head
from lacuna.models.linear import Linear

_LABELS_FOR_TREES = 200  # with this many, the trees are expected to earn half of their full share
_WEIGHT_SD = 0.15


@dataclass(repr=False, eq=False, kw_only=True)
class Auto(Head):
    """A blend of `Linear` and `LightGBM`, for standardised columns whose gaps are filled.

    The linear model also gets each number's size, since either extreme can be bad. With few
    labels, cross-validation is too noisy to choose alone, so its penalty and the two weights have
    priors, which more labels outweigh.

    Args:
        roles: Each column's, as `Blocks.describe` gives them; None takes all for numbers.
            The trees do without the embedding.
    """

    roles: Sequence[str] | None = None

    def _tune_and_fit(self, X: Matrix, target: np.ndarray, splits: list[Split]) -> np.ndarray:
        roles = np.array(["number"] * X.shape[1] if self.roles is None else self.roles)
        self.numbers_ = np.flatnonzero(np.isin(roles, ["number", "mark"]))
        self.raw_ = np.flatnonzero(roles != "embedding")
        shared: dict[str, Any] = {
            "outcome": self.outcome, "folds": self.folds, "random_state": self.random_state
        }  # fmt: skip
        self.members_: list[Head] = [
            Linear(prior=True, **shared),
            LightGBM(leaves=(12,), column_share=0.1, patience=100, **shared),
        ]
        fold = fold_numbers(splits)  # as the members' patients, so that they keep the folds
        y = self.target_.decode(target)
        for name, member, inputs in zip(
            ("linear", "trees"), self.members_, self._inputs(X), strict=True
        ):
            member.fit(inputs, y, fold)
            self.chosen_ |= {f"{name}/{key}": value for key, value in member.chosen_.items()}
        scores = np.array([self.target_.scores(member.out_of_fold_) for member in self.members_])
        self._blend(scores, target)
        self.chosen_ |= {"linear/weight": self.weights_[0], "trees/weight": self.weights_[1]}
        return self._blended(scores)

    def _blend(self, scores: np.ndarray, target: np.ndarray) -> None:
        """The weights need not add up to one, which calibrates the slope."""
        count, self.centres_ = len(target), scores.mean(axis=1, keepdims=True)
        share = count / (count + _LABELS_FOR_TREES) / 2
        expected, unit = np.array([1 - share, share]), self.target_.score_scale(target)

        def cost(point: np.ndarray) -> float:
            self.weights_, self.shift_ = point[:2].tolist(), float(point[2] * unit)
            surprise = np.square((point[:2] - expected) / _WEIGHT_SD).sum() / 2
            return self.target_.misfit(self._blended(scores), target) + surprise

        bounds = [(0.01, None), (0, None), (None, None)]
        cost(
            minimize(
                cost,
                [*expected, 0],
                method="Nelder-Mead",
                bounds=bounds,
                options={"initial_simplex": [*expected, 0] + 0.1 * np.eye(4, 3)},
            ).x
        )

    def _blended(self, scores: np.ndarray) -> np.ndarray:
        weighted = np.tensordot(self.weights_, scores - self.centres_, 1)
        return weighted + self.centres_.mean(axis=0) + self.shift_

    def _scores(self, X: Matrix) -> np.ndarray:
        pairs = zip(self.members_, self._inputs(X), strict=True)
        return self._blended(np.array([self.target_.scores(m.output(x)) for m, x in pairs]))

    def _inputs(self, X: Matrix) -> tuple[Matrix, Matrix]:
        parts = [X, abs(X[:, self.numbers_])]
        wide = sparse.hstack(parts, format="csr") if sparse.issparse(X) else np.hstack(parts)
        return wide, X[:, self.raw_]

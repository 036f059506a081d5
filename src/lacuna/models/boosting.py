"""Gradient-boosted trees, the strongest common baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import lightgbm
import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from lacuna.core.blocks import Matrix
from lacuna.core.errors import LacunaError
from lacuna.core.limits import Leaves, Repeats
from lacuna.core.parameters import Count, Positive, Share
from lacuna.core.progress import track
from lacuna.core.splits import Split
from lacuna.models.head import Head, in_row_order

_LEAST_COLUMNS_A_TREE = 30
_ROWS_FOR_ONE_FOLD = 10_000  # past these, one fold has enough to choose among the kinds of tree


@dataclass(repr=False, eq=False, kw_only=True)
class LightGBM(Head):
    """LightGBM, which takes gaps as they are. Cross-validation picks the trees' size and number.

    Args:
        leaves: The tree sizes to try, each with best and with random split points.
        column_share: The share of columns that each tree may use, but never fewer than 30.
        patience: Stop after this many trees without a better tuning loss.
    """

    leaves: Sequence[Leaves] = (4, 16)
    learning_rate: Positive = 0.03
    column_share: Share = 0.03
    max_trees: Repeats = 3000
    patience: Count = 50

    def check_settings(self) -> None:
        if not self.leaves:
            raise LacunaError("leaves must list at least one tree size")

    def _tune_and_fit(self, X: Matrix, target: np.ndarray, splits: list[Split]) -> np.ndarray:
        shared = self._parameters(X.shape[0])
        data = lightgbm.Dataset(_readable(X), target, params=shared, free_raw_data=False)
        # LightGBM takes its share of the columns that it can split, which rare categories are not.
        usable = sum(map(bool, map(data.construct().feature_num_bin, range(X.shape[1]))))
        least = _LEAST_COLUMNS_A_TREE / max(usable, 1)
        shared["feature_fraction"] = min(1, max(self.column_share, least))
        candidates = [
            {"num_leaves": leaves, "extra_trees": random_splits}
            for leaves in self.leaves
            for random_splits in (True, False)
        ]
        if len(target) > _ROWS_FOR_ONE_FOLD:
            curves = [self._cross_validate(shared | c, data, splits[:1])[0] for c in candidates]
            candidates = [candidates[np.argmin([curve[-1] for curve in curves])]]
        trials = [
            (candidate, *self._out_of_fold(shared | candidate, data, X, splits))
            for candidate in track(candidates, "Tuning the trees")
        ]
        best, self.curve_, scores = min(trials, key=lambda each: self.target_.loss(each[2], target))
        self.chosen_ = best | {"trees": len(self.curve_)}
        self.trees_ = lightgbm.train(shared | best, data, len(self.curve_)).model_to_string()
        return scores

    def _cross_validate(
        self, parameters: dict[str, Any], data: lightgbm.Dataset, splits: list[Split]
    ) -> tuple[list[float], list[lightgbm.Booster]]:
        """The tuning loss after each tree up to the best, and each fold's trees."""
        history: dict[str, Any] = lightgbm.cv(
            parameters,
            data,
            self.max_trees,
            folds=splits,
            callbacks=[lightgbm.early_stopping(self.patience, verbose=False)],
            return_cvbooster=True,
        )
        curve = [float(x) for x in history[f"valid {parameters['metric']}-mean"]]
        return curve, history["cvbooster"].boosters

    def _out_of_fold(
        self, parameters: dict[str, Any], data: lightgbm.Dataset, X: Matrix, splits: list[Split]
    ) -> tuple[list[float], np.ndarray]:
        curve, boosters = self._cross_validate(parameters, data, splits)
        parts: list[Any] = [
            booster.predict(_readable(X[held_out]), num_iteration=len(curve), raw_score=True)
            for booster, (_, held_out) in zip(boosters, splits, strict=True)
        ]
        return curve, in_row_order(parts, splits)

    def _parameters(self, n_rows: int) -> dict[str, Any]:
        return self.target_.tree_objective() | {
            "learning_rate": self.learning_rate,
            "min_data_in_leaf": int(np.clip(n_rows // 20, 2, 20)),
            "lambda_l2": 10,
            "max_bin": 63,
            "seed": self.random_state,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }

    def _scores(self, X: Matrix) -> np.ndarray:
        scores = _booster(self.trees_).predict(_readable(X), raw_score=True)
        return np.reshape(np.asarray(scores), (X.shape[0], -1))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@lru_cache(maxsize=8)
def _booster(trees: str) -> lightgbm.Booster:
    return lightgbm.Booster(model_str=trees)


def _readable(X: Matrix) -> Matrix:
    return sparse.csr_matrix(X) if sparse.issparse(X) else X

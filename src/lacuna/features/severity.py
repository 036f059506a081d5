"""A severity score that needs no labels, from the direction in which each variable is worse."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from lacuna.core.blocks import Blocks, Matrix, total_variance
from lacuna.core.schema import NUMBERS

SCORES = ["severity_latest", "severity_mean", "severity_net"]
# For the latest state and the mean one: the columns that may stand for it, best first.
_READINGS = {
    "level": (["all_last", "last10_mean", "all_mean"], ["all_mean"]),
    "total": (["all_sum", "all_mean"], ["all_sum", "all_mean"]),
    "count": (["all_count"], ["all_count"]),
}
_SIGNS = {"high": 1, "low": -1, "either": 0}
_USUAL_DISTANCE = np.sqrt(2 / np.pi)  # of a standard normal value from zero
_LEAST_VARIABLES = 3
_SHARE = 0.5  # of all other columns' variance, so that a linear model with few labels leans on each


@dataclass(frozen=True)
class Severity:
    """Three sums of points times SDs on the bad side of the training mean; a gap adds nothing.

    In the first two a good value cannot make up for a bad one, as in the clinical scores.

    Attributes:
        columns: `[2, variables]`, the positions of each one's latest and mean value.
        factors: What turns those into SDs.
        signs: 1 where high is worse, -1 where low is, and 0 where either is.
    """

    columns: np.ndarray
    factors: np.ndarray
    signs: np.ndarray
    points: np.ndarray
    centres: np.ndarray
    scales: np.ndarray

    @classmethod
    def fit(cls, training: Blocks) -> Self | None:
        """The scores for these finished blocks, or None if too few of the variables are known."""
        rules, start, found = _rules(), 0, dict[str, tuple]()
        for name, block in training.by_name.items():
            factor = 1 if block.scale == 1 else np.sqrt(len(block.columns))
            for own, rule, positions in _known(name, block.columns, rules):
                found.setdefault(own, (start + positions, factor, _SIGNS[rule.worse], rule.points))
            start += len(block.columns)
        if len(found) < _LEAST_VARIABLES:
            return None
        columns, factors, signs, points = map(np.array, zip(*found.values(), strict=True))
        plain = cls(columns.T, factors, signs, points, np.zeros(3), np.ones(3))
        scores = plain.scores(X := training.masked().matrix())
        spread = np.where(scores.std(axis=0) > 0, scores.std(axis=0), np.inf)
        scales = np.sqrt(_SHARE * total_variance(X)) / spread
        return cls(columns.T, factors, signs, points, scores.mean(axis=0), scales)

    def scores(self, X: Matrix) -> np.ndarray:
        """The three scores of each row, centred and scaled."""
        values = X[:, self.columns.ravel()]
        values = values.toarray() if sparse.issparse(values) else values
        sds = np.nan_to_num(values).reshape(len(values), 2, -1) * self.factors
        bad = np.where(self.signs, sds * self.signs, np.abs(sds) - _USUAL_DISTANCE)
        sums = np.column_stack([bad.clip(0) @ self.points, bad[:, 0] @ self.points])
        return (sums - self.centres) * self.scales

    def pieces(self) -> Iterator[tuple[str, int, float, np.ndarray]]:
        """Yield the three scores as a sum of linear pieces, for an equation.

        A piece has a kind, a column, a knot in SDs, and its weight in each score. Of the kinds,
        "number" is the column in SDs, "above" and "below" are its distance past the knot, or else
        zero, and "intercept" is one.
        """
        yield "intercept", -1, 0, -self.centres * self.scales
        for (last, mean), sign, points in zip(self.columns.T, self.signs, self.points, strict=True):
            of_last, of_mean, of_net = np.diag(self.scales * points)
            knot = 0 if sign else _USUAL_DISTANCE
            for kind, side in (("above", 1), ("below", -1)):
                if sign in (side, 0):
                    yield kind, last, side * knot, of_last
                    yield kind, mean, side * knot, of_mean
                if not sign:
                    yield kind, last, 0, of_net
            yield "number", last, 0, sign * of_net
            yield "intercept", -1, 0, -knot * of_net

    def appended(self, X: Matrix) -> Matrix:
        """The rows with their scores as further columns."""
        scores = self.scores(X).astype(X.dtype)
        if sparse.issparse(X):
            return sparse.hstack([X, sparse.csr_array(scores)], format="csr")
        return np.hstack([X, scores])


def _rules() -> dict[str, pd.Series]:
    with (files("lacuna.features") / "severity.csv").open("rb") as file:
        table = pd.read_csv(file, keep_default_na=False)
    return {
        _plain(name): rule
        for _, rule in table.iterrows()
        for name in filter(None, [rule.variable, *rule.also_called.split("|")])
    }


def _known(
    block: str, columns: list[str], rules: dict[str, pd.Series]
) -> list[tuple[str, pd.Series, np.ndarray]]:
    """The variables of this block that have a rule, with the positions of their two readings."""
    if block == NUMBERS:
        named = ((rules.get(_plain(name)), place) for place, name in enumerate(columns))
        return [(rule.variable, rule, np.full(2, at)) for rule, at in named if rule is not None]
    if (rule := rules.get(_plain(block))) is None:
        return []
    places = [[columns.index(c) for c in own if c in columns] for own in _READINGS[rule.reading]]
    return [(rule.variable, rule, np.array([own[0] for own in places]))] if all(places) else []


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())

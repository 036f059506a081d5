"""One step of multiple imputation: drawing a column's gaps, given the other columns and label."""

import math
from abc import ABC, abstractmethod

import numpy as np
from scipy.special import ndtr, ndtri

from lacuna.imputers.coding import Category, Number
from lacuna.imputers.label_models import LabelModel
from lacuna.imputers.regressions import BayesianLinear, BayesianLogistic, draw_classes

_VISITS, _MOST_VISITS = 3, 100
_FRESH_PROPOSALS, _STRIDES = 2, (1.5, 0.7, 0.7, 0.2)  # The strides are in residual SDs.
_WIDE_STEP = 0.05  # A value that spans more normal scores than this counts as tied.
_STRETCH_SD, _STRETCH_STEPS = 0.4, 5  # The SD is that of the prior on a stretch's logarithm.


class Design:
    """The design matrix of the table as it is currently completed.

    Args:
        n_rows: The number of rows of the table.
        terms: Each column's `[rows, its terms]` predictors.

    Attributes:
        matrix: `[rows, 1 + terms]`: a column of ones, and then all the terms.
        gram: `matrix.T @ matrix`.
        places: For each column of the table, its slice of the columns of `matrix`.
    """

    def __init__(self, n_rows: int, terms: list[np.ndarray]) -> None:
        self.matrix = np.asfortranarray(np.column_stack([np.ones(n_rows), *terms]))
        self.gram = self.matrix.T @ self.matrix
        ends = np.cumsum([1, *(own.shape[1] for own in terms)])
        self.places = list(map(slice, ends, ends[1:]))

    def update(self, rows: np.ndarray, place: slice, terms: np.ndarray) -> None:
        """Put new `terms` into these `rows` of one column's `place`, and update `gram`."""
        self.matrix[rows, place] = terms
        products = self.matrix[:, place].T @ self.matrix
        self.gram[place], self.gram[:, place] = products, products.T


class ColumnSampler(ABC):
    """Draws the gaps of one column, again and again, within a Gibbs sampler.

    Args:
        column: The column as it was observed.
        codes: Each row's current value, as a position in `column.values`. It is changed in place.
        design: The design matrix that all samplers share. It is changed in place too.
        place: The column's slice of the design matrix.

    Attributes:
        visits: The number of steps after which the gaps hardly depend on their earlier values.
    """

    visits = _VISITS

    def __init__(
        self, column: Category | Number, codes: np.ndarray, design: Design, place: slice
    ) -> None:
        self.column, self.codes, self.design, self.place = column, codes, design, place
        self.gaps, self.known = np.flatnonzero(column.codes < 0), np.flatnonzero(column.codes >= 0)
        self.others = np.delete(np.arange(len(design.gram)), place)

    def step(self, label: LabelModel | None, rng: np.random.Generator) -> None:
        """Draw the column's gaps once, and write them into `codes` and the design matrix."""
        self.codes[self.gaps] = drawn = self._draw(label, rng)
        self.design.update(self.gaps, self.place, self.column.terms[drawn])

    @abstractmethod
    def _draw(self, label: LabelModel | None, rng: np.random.Generator) -> np.ndarray:
        """Return a newly drawn code for each gap."""


class CategorySampler(ColumnSampler):
    """Draws a category from a logistic regression on the other columns and the label.

    The regression is fitted on the rows in which the category was observed.
    """

    def __init__(self, column: Category, codes: np.ndarray, design: Design, place: slice) -> None:
        super().__init__(column, codes, design, place)
        self._regression = BayesianLogistic(column.classes[codes[self.known]])
        self._last = column.classes[-1]
        counts = np.bincount(codes[self.known])[self._last :]
        self._shares_in_last = counts / counts.sum()

    def _draw(self, label: LabelModel | None, rng: np.random.Generator) -> np.ndarray:
        terms = self.design.matrix[:, self.others]
        if label:
            terms = np.c_[terms, label.terms(self.design.matrix, rng)]
        weights = self._regression.draw(terms[self.known], rng)
        codes = draw_classes(weights @ terms[self.gaps].T, rng)
        shares, in_last = self._shares_in_last, codes == self._last
        codes[in_last] += rng.choice(len(shares), in_last.sum(), p=shares)
        return codes


class NumberSampler(ColumnSampler):
    """Draws a number's normal score from a linear regression, weighted by the label's likelihood.

    The regression is on the other columns. The label is not simply one more predictor, since its
    relation to a skewed column's score is not a straight line, and drawing as if it were would
    bias the column's coefficient.
    """

    def __init__(self, column: Number, codes: np.ndarray, design: Design, place: slice) -> None:
        super().__init__(column, codes, design, place)
        self._regression = BayesianLinear(len(self.known))
        self._scores, self._cuts = column.scores[codes], column.cuts.copy()
        self._tied = self.known[np.diff(column.cuts)[codes[self.known]] > _WIDE_STEP]
        # Each tail can stretch from two of the cuts: near its start, and near its last values.
        starts = [1, max(1, ndtri(1 - 1 / len(self.known)) - 0.5)]
        self._log_stretches = {
            (side, int(np.abs(column.cuts - side * start).argmin())): 0.0
            for side in (-1, 1)
            for start in starts
        }

    def choose_visits(self) -> None:
        """Take more steps where the gaps hold most of the variance, since they then move slowly."""
        squares = np.square(self.design.matrix[:, self.place])
        observed = (squares[self.known].sum(axis=0) / squares.sum(axis=0)).min()
        self.visits = int(np.clip(round(_VISITS / observed), self.visits, _MOST_VISITS))

    def _draw(self, label: LabelModel | None, rng: np.random.Generator) -> np.ndarray:
        matrix, others = self.design.matrix, self.others
        gram = self.design.gram.take(others, axis=0).take(others, axis=1)
        products = (self._scores @ matrix)[others]
        weights = np.zeros(matrix.shape[1])
        weights[others], sd = self._regression.draw(gram, products, self._scores, rng)
        means = matrix @ weights
        for side, cut in self._log_stretches:
            self._stretch_tail(side, cut, means, sd, rng)
        self._draw_tied_scores(means[self._tied], sd, rng)
        if label:
            self._move_gap_scores(label, means[self.gaps], sd, rng)
        else:
            self._scores[self.gaps] = rng.normal(means[self.gaps], sd)
        return self._codes_of(self._scores[self.gaps])

    def _codes_of(self, scores: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._cuts, scores) - 1

    def _stretch_tail(
        self, side: int, cut: int, means: np.ndarray, sd: float, rng: np.random.Generator
    ) -> None:
        """Draw, by Metropolis steps, a factor that stretches the scores beyond a cut.

        The scores come from the observed values, whose tails are too short unless the gaps are
        missing completely at random. The cuts stretch too, so no row's value changes.
        """
        start, so_far = self._cuts[cut], self._log_stretches[side, cut]
        rows = np.flatnonzero(side * self._scores > side * start)
        reach = self._scores[rows] - start
        square, cross = reach @ reach / sd**2, reach @ (start - means[rows]) / sd**2

        def log_posterior(log: float) -> float:
            misfit = square * math.exp(2 * log) / 2 + cross * math.exp(log)
            return len(rows) * log - misfit - ((so_far + log) / _STRETCH_SD) ** 2 / 2

        log, stride = 0.0, 2 / math.sqrt(len(rows) + square + _STRETCH_SD**-2)
        for step in rng.normal(0, stride, _STRETCH_STEPS):
            if rng.exponential() > log_posterior(log) - log_posterior(log + step):
                log += step
        self._log_stretches[side, cut] += log
        self._scores[rows] = start + math.exp(log) * reach
        beyond = slice(cut, None) if side > 0 else slice(cut)
        self._cuts[beyond] = start + math.exp(log) * (self._cuts[beyond] - start)

    def _draw_tied_scores(self, means: np.ndarray, sd: float, rng: np.random.Generator) -> None:
        """Draw the scores of the rows that share a common value, such as zero.

        Such a value shows only between which two cuts the row's score lies.
        """
        codes = self.codes[self._tied]
        low, high = self._cuts[codes], self._cuts[codes + 1]
        below, through = ndtr((low - means) / sd), ndtr((high - means) / sd)
        shares = (below + (through - below) * rng.random(len(codes))).clip(1e-12, 1 - 1e-12)
        self._scores[self._tied] = (means + sd * ndtri(shares)).clip(low, high)

    def _move_gap_scores(
        self, label: LabelModel, means: np.ndarray, sd: float, rng: np.random.Generator
    ) -> None:
        """Take Metropolis steps, first to fresh draws from the regression, then to nearby ones."""
        effects = label.weights[:, self.place] @ self.column.terms.T
        outputs = (label.weights @ self.design.matrix.T)[:, self.gaps]
        rest = outputs - effects[:, self.codes[self.gaps]]

        def likelihood(scores: np.ndarray) -> np.ndarray:
            return label.log_likelihood(self.gaps, rest + effects[:, self._codes_of(scores)])

        scores = self._scores[self.gaps]
        fit = likelihood(scores)
        for stride in [None] * _FRESH_PROPOSALS + list(_STRIDES):
            noise = sd * rng.normal(size=len(scores))
            proposed = means + noise if stride is None else scores + stride * noise
            proposed_fit = likelihood(proposed)
            gain = proposed_fit - fit
            if stride is not None:
                gain += (np.square(scores - means) - np.square(proposed - means)) / (2 * sd**2)
            taken = gain > -rng.exponential(size=len(scores))
            scores, fit = np.where(taken, proposed, scores), np.where(taken, proposed_fit, fit)
        self._scores[self.gaps] = scores

"""Bias and coverage of Rubin's rules on `lacuna impute draws=`, with 40% of a predictor missing.

The outcome follows x, a and b. statsmodels fits its regression to the full table and to each draw.
The draws come from `draw_tables`; a test checks that the command writes exactly those.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit
from statsmodels.discrete.discrete_model import Logit, MNLogit
from statsmodels.regression.linear_model import OLS

from benchmarks.figures import Figure
from lacuna.imputers.multiple import draw_tables

DATA_SET = "heart-failure-icu"
SEED, MISSING = 2029, 0.4
DRAWS = 5
TABLES, FEWER_TABLES = 500, 80  # for the two main designs, and for each other one

SHAPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "normal": lambda score: score,
    "skewed": np.exp,
    "yes_no": lambda score: np.where(score > 0.5, "yes", "no"),
    "category": lambda score: np.array(["no", "yes", "unsure"])[np.digitize(score, [-0.4, 0.6])],
}


@dataclass(frozen=True)
class Design:
    """x's coefficient is 1. Its gaps are likelier where the column `cause` is high."""

    outcome: str = "yes_no"
    rows: int = 1000
    shape: str = "normal"
    correlation: float = 0.6  # of x's score with a
    cause: str = "y"
    also_gappy: str | None = None

    def tables(self, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The full table, and the same with gaps."""
        a, b, own = rng.normal(size=(3, self.rows))
        x = SHAPES[self.shape](self.correlation * a + np.sqrt(1 - self.correlation**2) * own)
        full = pd.DataFrame({"x": x, "a": a, "b": b}).round(3)
        signal = _terms(full)[:, :3] @ [1, 0.5, -0.5]
        if self.outcome == "number":
            full["y"] = (signal + rng.normal(size=self.rows)).round(3)
        else:
            odds = [np.zeros(self.rows), signal - np.median(signal) - 0.7, -signal / 2 - 0.7]
            classes = 3 if self.outcome == "three_classes" else 2
            full["y"] = (odds[:classes] + rng.gumbel(size=(classes, self.rows))).argmax(axis=0)
        gappy = full.assign(x=full["x"].mask(gaps_by(full[self.cause], rng)))
        if self.also_gappy:
            gappy[self.also_gappy] = full[self.also_gappy].mask(gaps_by(full["b"], rng))
        return full, gappy

    def fit(self, table: pd.DataFrame) -> tuple[float, float]:
        """x's coefficient and its variance, from the rows that have an outcome."""
        table = table.dropna(subset="y")
        model = {"number": OLS, "yes_no": Logit, "three_classes": MNLogit}[self.outcome]
        found = model(table["y"].to_numpy(), _terms(table)).fit(disp=False)
        return found.params.flat[0], found.bse.flat[0] ** 2


OTHER_DESIGNS = {
    "uncorrelated": Design(correlation=0),
    "gaps_by_predictor": Design(cause="a"),
    "two_gappy": Design(also_gappy="a"),
    "gappy_label": Design(cause="a", also_gappy="y"),
    "skewed": Design(shape="skewed"),
    "yes_no_predictor": Design(shape="yes_no"),
    "category": Design(shape="category"),
    "200_rows": Design(rows=200),
    "5000_rows": Design(rows=5000),
}


def _terms(table: pd.DataFrame) -> np.ndarray:
    x = table["x"]
    flags = [] if x.dtype.kind == "f" else [x == "yes", x == "unsure"]
    first, *others = [flag for flag in flags if flag.any()] or [x]
    return np.column_stack([first, table["a"], table["b"], *others, np.ones(len(x))])


def gaps_by(cause: pd.Series, rng: np.random.Generator) -> np.ndarray:
    """The log odds of a gap rise by 1 for each SD of the cause's normal scores."""
    scores = stats.zscore(stats.norm.ppf((cause.rank() - 0.5) / len(cause)))
    shift = brentq(lambda shift: expit(scores + shift).mean() - MISSING, -10, 10)
    return rng.random(len(cause)) < expit(scores + shift)


def pooled(design: Design, gappy: pd.DataFrame, seed: int) -> tuple[float, float]:
    """By Rubin's rules: x's coefficient, and half the width of its 95% interval."""
    draws = draw_tables(gappy.drop(columns="y"), gappy["y"], DRAWS, seed)
    fits = [design.fit(drawn.assign(y=gappy["y"])) for drawn in draws]
    estimates, variances = np.transpose(fits)
    between = estimates.var(ddof=1) * (1 + 1 / len(fits))
    total = variances.mean() + between
    degrees = (len(fits) - 1) * (total / between) ** 2
    return estimates.mean(), stats.t.ppf(0.975, degrees) * np.sqrt(total)


def ratio_figure(name: str, estimates: np.ndarray, full: np.ndarray, method: str) -> Figure:
    error = {"standard_error": stats.sem(estimates - full) / full.mean()}
    ratio = estimates.mean() / full.mean()
    return Figure(f"rubin_ratio_{name}", ratio, method, at_least=0.95, below=1.05, peer=error)


def simulate(name: str, design: Design, tables: int) -> list[Figure]:
    rng, found = np.random.default_rng([SEED, *name.encode()]), []
    for seed in range(tables):
        full, gappy = design.tables(rng)
        found.append([design.fit(full.assign(y=gappy["y"]))[0], *pooled(design, gappy, seed)])
    whole, estimates, margins = np.transpose(found)
    method = f"Simulated: {tables} tables, {DRAWS} draws of each; {design}"
    coverage = np.mean(np.abs(estimates - 1) < margins)
    return [
        ratio_figure(name, estimates, whole, f"Pooled over the full data's coefficient. {method}"),
        Figure(f"rubin_coverage_{name}", coverage, method, at_least=0.92, below=0.98),
    ]


def heart_failure(data: Path) -> Figure:
    """Real, wide and skewed: urea is hidden, more often in those who died."""
    table = pd.read_csv(data / "data01.csv").drop(columns=["ID", "group"]).dropna(subset="outcome")
    table = table.rename(
        columns={"outcome": "y", "Urea nitrogen": "x", "age": "a", "Anion gap": "b"}
    )
    rng, design = np.random.default_rng(SEED), Design()
    estimates = []
    for seed in range(2 * FEWER_TABLES):
        gappy = table.assign(x=table["x"].mask(gaps_by(table["y"], rng)))
        estimates.append(pooled(design, gappy, seed)[0])
    method = f"Urea's pooled coefficient over the full data's, for {len(estimates)} sets of gaps"
    return ratio_figure(
        "heart_failure", np.array(estimates), np.array(design.fit(table)[0]), method
    )


def run(data: Path) -> Iterator[Figure]:
    for outcome in ("yes_no", "number"):
        yield from simulate(outcome, Design(outcome), TABLES)
    for name, design in OTHER_DESIGNS.items():
        for outcome in ("yes_no", "number"):
            own = replace(design, outcome=outcome)
            yield from simulate(f"{name}_{outcome}", own, FEWER_TABLES)
    yield from simulate("three_classes", Design("three_classes"), FEWER_TABLES)
    yield heart_failure(data)

"""Whether a range holds the prediction made with hidden variables, and what to reveal first."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.figures import Figure
from benchmarks.studies import evaluated, held_out

DATA_SET = "physionet2012"
MODELS = {
    "auto": ["model=auto"],
    "csvm": ["model=csvm"],
    # A range also spans the record's own gaps, which nothing reveals. These 16 have almost none.
    "csvm_few_own_gaps": ["model=csvm", "features.max_variables=16"],
}
SHARES, MAIN_SHARE = (0.1, 0.3, 0.5), 0.3


def fitted(overrides: list[str]):
    result, cohort = evaluated(overrides, keep_model=True)
    return result, held_out(result, cohort)


class Hiding:
    """Hides each of a patient's measured variables, wholly, with the chance `share`."""

    def __init__(self, model, cohort, share: float) -> None:
        self.model, self.cohort, events = model, cohort, cohort.events
        self.cells = cohort.ids.get_indexer(events["episode_id"]), events["variable"].cat.codes
        measured = np.zeros((len(cohort), len(cohort.variables)), bool)
        measured[self.cells] = True
        # To hide a record of ventilation would be to say that there was none, which is no gap.
        features = model.pipeline.preprocessing.featuriser_
        measured &= cohort.variables.isin(set(features.variables_) - set(features.counted_))
        self.hidden = measured & (np.random.default_rng(0).random(measured.shape) < share)
        self.some = self.hidden.any(axis=1)

    def without(self, hidden: np.ndarray):
        return replace(self.cohort, events=self.cohort.events[~hidden[self.cells]])

    def after_revealing(self, merit: np.ndarray) -> np.ndarray:
        """The predictions once each patient's hidden variable of most merit is back."""
        hidden = self.hidden.copy()
        hidden[range(len(hidden)), np.where(hidden, merit, -np.inf).argmax(axis=1)] = False
        return self.model.pipeline.predict(self.without(hidden)).to_numpy()


def figures(name: str, result, cohort) -> list[Figure]:
    model, found = result.model, []
    whole = model.pipeline.predict(cohort).to_numpy()
    for share in SHARES:
        hiding = Hiding(model, cohort, share)
        scores = model.score(hiding.without(hiding.hidden), explain=share == MAIN_SHARE)
        table = scores.table
        held = ((table["low"] <= whole) & (whole <= table["high"]))[hiding.some].mean()
        method = (
            f"{hiding.some.sum():,} held-out patients, each variable hidden with chance {share}"
        )
        found.append(Figure(f"range_coverage_{name}_{share}", held, method, 0.87, 0.93))
        if share == MAIN_SHARE:
            found.append(revealing(name, hiding, scores, whole, result.contributions))
    return found


def revealing(name: str, hiding: Hiding, scores, whole: np.ndarray, importance: dict) -> Figure:
    variables, rng = hiding.cohort.variables, np.random.default_rng(1)
    before = np.abs(scores.table["prediction"].to_numpy() - whole)

    def gain(merit: np.ndarray) -> float:
        return float((before - np.abs(hiding.after_revealing(merit) - whole))[hiding.some].mean())

    gains = {
        "ranked": gain(scores.narrowing.reindex(columns=variables).fillna(0).to_numpy()),
        "most_important": gain([importance.get(v, {}).get("observed", 0) for v in variables]),
        "random": float(np.mean([gain(rng.random(hiding.hidden.shape)) for _ in range(5)])),
        "distance_before": float(before[hiding.some].mean()),
    }
    method = "Mean fall in the distance to the full record's risk, over that of a random variable"
    return Figure(f"reveal_gain_{name}", gains["ranked"] / gains["random"], method, 1.5, peer=gains)


def run(data: Path):
    source = ["dataset=physionet2012", f"dataset.path={data}"]
    for name, model in MODELS.items():
        result, cohort = fitted([*source, *model])
        yield from figures(name, result, cohort)
    stay = [*source, "task=length_of_stay", "model=linear"]
    result, cohort = fitted(stay)
    table, labels = result.model.score(cohort).table, result.predictions["label"].to_numpy()
    held = ((table["outcome_low"] <= labels) & (labels <= table["outcome_high"])).mean()
    width = (table["outcome_high"] - table["outcome_low"]).median()
    method = f"model=linear on {len(table):,} held-out stays; median width {width:.1f} days"
    yield Figure("stay_interval_coverage", held, method, 0.87, 0.93)

"""What a saved model remembers of its study, so that another site can repeat that study."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from lacuna.core.cohort import Cohort
from lacuna.core.privacy import LEAST_PATIENTS
from lacuna.pipeline.typical import Typical

# These settings describe one site's files, so another site never takes them over.
_OF_THE_FILES = (
    "_target_", "sheet", "events_sheet", "columns", "events_columns", "decimal", "day_first",
    "url", "download_dir", "train", "test", "skip_other_ids",
)  # fmt: skip
_FIGURES = ("n", "metrics", "intervals", "predicts", "operating_points")


def _no_hashes() -> np.ndarray:
    return np.empty(0, np.uint64)


@dataclass(eq=False)
class Origin:
    """A model of format 1 has only those parts that its run's files could supply.

    Attributes:
        source: The name of the class of the source that it last learned from.
        settings: That source's column names and cohort rules.
        figures: The fields of its run's result that a validation is set beside.
        profile: The `profile_of` its training samples.
        effects: What each variable adds to their mean prediction.
        rows: A hash of each training sample's numbers.
        patients: A hash of each training patient's id, unless the ids are only row numbers.
        is_whole: False if it began as a model of format 1, whose training patients have no hashes.
    """

    source: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    figures: dict[str, Any] = field(default_factory=dict)
    profile: pd.DataFrame | None = None
    effects: dict[str, float] = field(default_factory=dict)
    rows: np.ndarray = field(default_factory=_no_hashes)
    patients: np.ndarray = field(default_factory=_no_hashes)
    is_whole: bool = True

    def record_run(self, dataset: Mapping[str, Any], result: Mapping[str, Any]) -> None:
        """Keep what is needed of a run's `dataset` settings and of the fields of its result."""
        self.source = str(dataset.get("_target_", "")).rpartition(".")[2]
        self.settings = {
            name: value
            for name, value in dataset.items()
            if name not in _OF_THE_FILES and not name.endswith("path")
        }
        self.figures = {name: result[name] for name in _FIGURES}

    def record_samples(self, typical: Typical, whole: Cohort, training: Cohort) -> None:
        """Add the `training` samples, which are part of the `whole` cohort, to the known ones."""
        self.profile = profile_of(typical, training)
        self.rows = np.concatenate([self.rows, _row_hashes(typical, training)])
        if _has_real_ids(whole):
            self.patients = np.union1d(self.patients, _id_hashes(training))

    def has_same_values(self, typical: Typical, observed: Cohort) -> tuple[np.ndarray, np.ndarray]:
        """For each sample, whether it is a copy of a training sample, and whether it may be one.

        With few predictors, or many gaps, other patients agree in all of them by chance. So
        numbers that are over twice as frequent here as in training mark no copy, and copies count
        only where they are over twice as common as among the training samples themselves,
        and where one of them has at least half as many numbers as is usual in training.
        """
        here, then = pd.Series(_row_hashes(typical, observed)), pd.Series(self.rows)
        in_training = here.map(then.value_counts()).fillna(0).to_numpy()
        is_copy = here.map(here.value_counts()).to_numpy() <= 2 * in_training
        is_copy &= is_copy.mean() > 2 * then.duplicated(keep=False).mean()
        recorded = typical.values(observed).count(axis="columns").to_numpy()
        is_copy &= (recorded[is_copy] >= typical.numbers[:, 0].sum() / 2).any()
        return is_copy, (in_training > 0) & ~is_copy

    def has_same_id(self, cohort: Cohort) -> np.ndarray:
        """For each episode, whether its patient has the id of a training patient."""
        return np.isin(_id_hashes(cohort), self.patients) & _has_real_ids(cohort)


def distinct_names(typical: Typical) -> list[str]:
    """The names of the numbers, where a series such as weight may share a descriptor's."""
    series = [
        f"{name} (series)" if name in typical.descriptors else name for name in typical.variables
    ]
    return [*typical.descriptors, *series]


def profile_of(typical: Typical, observed: Cohort) -> pd.DataFrame:
    """The `mean`, `sd` and share `missing` of each number, and of each level as 1 or 0.

    A series counts by each sample's mean. A mean that rests on under 10 patients is left out.
    """
    columns = dict(typical.values(observed).set_axis(distinct_names(typical), axis=1).items())
    numbers = set(columns)
    for name, levels in typical.levels.items():
        given = observed.descriptors[name]
        columns |= {f"{name}={level}": (given == level).where(given.notna()) for level in levels}
    rows, patients = {}, pd.factorize(observed.patients)[0]
    for name, column in columns.items():
        values = column.to_numpy(float, na_value=np.nan)
        known = values[~np.isnan(values)]
        holders = values == 1 if name not in numbers else ~np.isnan(values)
        is_public = len(np.unique(patients[holders])) >= LEAST_PATIENTS
        mean, sd = (known.mean(), known.std()) if is_public else (np.nan, np.nan)
        rows[name] = [mean, sd, 1 - len(known) / len(values)]
    return pd.DataFrame.from_dict(rows, "index", float, ["mean", "sd", "missing"])


def _row_hashes(typical: Typical, observed: Cohort) -> np.ndarray:
    values = typical.values(observed)
    if values.columns.empty:
        return np.zeros(len(values), np.uint64)
    # Single precision hides how a mean was rounded, and one number stands for every kind of NaN.
    rounded = values.astype(np.float32).fillna(np.inf)
    return pd.util.hash_pandas_object(rounded, index=False).to_numpy()


def _id_hashes(cohort: Cohort) -> np.ndarray:
    """One export may differ from the next in an id's capitals and leading zeros."""
    return pd.util.hash_array(_own_ids(cohort).str.lower().str.lstrip("0").to_numpy(object))


def _own_ids(cohort: Cohort) -> pd.Series:
    """A run with an external data set puts each patient's side before the id."""
    return cohort.patients.astype("str").str.removeprefix("train ")


def _has_real_ids(cohort: Cohort) -> bool:
    """Ids that count the rows from about 1 are the same at every site, and name nobody."""
    ids = _own_ids(cohort)
    numbers = pd.to_numeric(ids[~ids.str.startswith("test ")], errors="coerce")
    rows = max([len(cohort), *cohort.attrition.values()])
    counts_rows = numbers.is_unique and numbers.between(0, 2 * rows).all()
    return cohort.named_patients and not (counts_rows or cohort.simulated)

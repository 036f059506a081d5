"""External validation: two sources as one cohort, of what both can record."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import pandas as pd

from lacuna.core.cohort import Cohort
from lacuna.core.errors import LacunaError
from lacuna.core.privacy import RARE
from lacuna.pipeline.typical import Typical
from lacuna.sources.descriptors import in_broad_levels, is_icu_database
from lacuna.sources.variables import in_terms_of


def check_other_patients(train: Cohort, test: Cohort) -> None:
    """For two sources of one kind, where an id means the same in both."""
    rows = [
        pd.util.hash_pandas_object(c.descriptors, index=False)
        for c in (train, test)
        if c.descriptors.shape[1]
    ]
    if len(rows) == 2 and rows[0].is_unique and rows[1].isin(rows[0]).mean() > 0.9:
        raise LacunaError("the external data set repeats the training episodes")
    shared = test.patients.astype("str").isin(train.patients.astype("str")).sum()
    if shared and train.named_patients and test.named_patients:
        raise LacunaError(
            f"{shared:,} external episodes have the patient ids of training episodes; "
            "remove them or, if they are other people, give them other ids"
        )


def joined(train: Cohort, test: Cohort) -> Cohort:
    """`test` is held out and keeps its ids; the training episodes get others.

    Which predictors are shared follows from what each source can record, not from its values.
    """
    test = _spelt_as(train, test)
    if is_icu_database(train) and is_icu_database(test):
        train, test = (
            replace(c, descriptors=in_broad_levels(c.descriptors)) for c in (train, test)
        )
    train, test = in_terms_of(train, test.variables), in_terms_of(test, train.variables)
    names = [_predictors(cohort) for cohort in (train, test)]
    if not names[0] & names[1]:
        raise LacunaError("the two data sets have no predictor in common")
    shared = names[0] & names[1]
    descriptors = [name for name in train.descriptors if ("descriptors", name) in shared]
    for table, columns in {"descriptors": descriptors, "outcomes": ["label"]}.items():
        _check_types(*(getattr(cohort, table).filter(columns) for cohort in (train, test)))
    numbers = pd.Series(range(len(train)), train.ids)
    others = (
        numbers + test.ids.max() + 1
        if test.ids.dtype.kind == "i"
        else "training episode " + numbers.astype("str")
    )
    sides = [_renamed(train, others, "train"), _renamed(test, test.ids.to_series(), "test")]

    def both(table: str) -> pd.DataFrame:
        return pd.concat([getattr(side, table) for side in sides], join="inner")

    def records(table: str, column: str) -> pd.DataFrame:
        rows = pd.concat([_with_known_hour(getattr(side, table)) for side in sides])
        rows = rows[rows[column].isin([name for kind, name in shared if kind == table])]
        return rows.astype({column: "category"}).reset_index(drop=True)

    notices = [*train.notices, *(f"External: {notice}" for notice in test.notices)]
    if _readmissions_differ(train, test):
        notices.append(
            "The outcomes differ: one data set counts returns to the ICU, and the other "
            "readmissions to hospital."
        )
    variables = sorted(name for kind, name in shared if kind == "events")
    unlike = Typical.of(train, descriptors, variables).tally(test).shifted()
    left_out, rare = sorted(name for _, name in names[0] - shared), train.rare_variables()
    for cause, found in {
        "Far from the training values; check units and wording": unlike,
        "Left out, as the external data set lacks them": left_out,
    }.items():
        if public := dict.fromkeys(RARE if name in rare else name for name in found):
            notices.append(f"{cause}: {', '.join(public)}.")
    return replace(
        train,
        episodes=both("episodes"),
        descriptors=both("descriptors")[descriptors],
        outcomes=both("outcomes"),
        groups=None,
        events=records("events", "variable"),
        notes=records("notes", "type"),
        notices=notices,
        simulated=train.simulated or test.simulated,
    )


def _predictors(cohort: Cohort) -> set[tuple[str, str]]:
    return {
        *(("descriptors", name) for name in cohort.descriptors),
        *(("events", name) for name in cohort.variables),
        *(("notes", name) for name in cohort.notes["type"].astype("category").cat.categories),
    }


def _readmissions_differ(*cohorts: Cohort) -> bool:
    """Only a source that knows when ICU stays end counts returns to the ICU."""
    if not all("readmitted" in cohort.outcomes for cohort in cohorts):
        return False
    return len({"observed_hours" in cohort.episodes for cohort in cohorts}) > 1


def _spelt_as(train: Cohort, test: Cohort) -> Cohort:
    """With the training source's capitals in its column names and classes."""

    def spelling(names: Iterable[str]) -> Callable[[str], str]:
        known = {name.lower(): name for name in names}
        return lambda name: known.get(name.lower(), name)

    outcomes, labels = test.outcomes, [c.outcomes.get("label") for c in (train, test)]
    if all(label is not None and label.dtype == "str" for label in labels):
        classes = spelling(labels[0].dropna().unique())
        outcomes = outcomes.assign(label=labels[1].map(classes, na_action="ignore"))
    descriptors = test.descriptors.rename(columns=spelling(train.descriptors))
    return replace(test, descriptors=descriptors, outcomes=outcomes)


def _check_types(train: pd.DataFrame, test: pd.DataFrame) -> None:
    for name in train.columns.intersection(test.columns):
        if len({pd.api.types.is_numeric_dtype(table[name]) for table in (train, test)}) > 1:
            raise LacunaError(f"{name} holds numbers in one data set and categories in the other")


def _renamed(cohort: Cohort, ids: pd.Series, side: str) -> Cohort:
    index = pd.Index(ids, name="episode_id")
    patients = f"{side} " + cohort.patients.astype("str")
    return Cohort(
        cohort.episodes.assign(patient_id=patients, held_out=side == "test").set_axis(index),
        cohort.descriptors.set_axis(index),
        cohort.outcomes.set_axis(index),
        *(
            records.assign(episode_id=records["episode_id"].map(ids).astype(index.dtype))
            for records in (cohort.events, cohort.notes)
        ),
    )


def _with_known_hour(records: pd.DataFrame) -> pd.DataFrame:
    return records if "known_hour" in records else records.assign(known_hour=records["hour"])

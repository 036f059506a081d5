"""Reads the Medical Event Data Standard (MEDS), from version 0.3.2 to 0.4."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import ClassVar

import pandas as pd

from lacuna.core import limits
from lacuna.core.cohort import Cohort
from lacuna.core.conventions import Conventions
from lacuna.core.errors import LacunaError
from lacuna.core.parameters import Name, Positive, Text, check_parameters
from lacuna.core.window import Window
from lacuna.sources import sql
from lacuna.sources.base import Source
from lacuna.sources.meds_data import define_data, is_code
from lacuna.sources.meds_rules import still_there

_LABEL_COLUMNS = ["boolean_value", "integer_value", "float_value", "categorical_value"]
_KEYS = ["subject_id", "prediction_time"]
_HOURS_A_YEAR = 365.25 * 24

# Each code without a number becomes one word, which the vocabulary keeps if it is common enough.
_WORD = r"'c_' || regexp_replace(url_encode(code), '\W', '_', 'g')"

# Hours count from the prediction time, so they are never positive. Static rows have none.
# Some ETLs date sex and race on the day of birth, so that day is never too long ago.
_HISTORY = f"""
    CREATE TEMP TABLE history AS
    SELECT episode_id, (epoch_us(time) - epoch_us(prediction_time)) / 3600e6 AS hour, code,
        {is_code("MEDS_BIRTH")} AS is_birth,
        if(abs(value) <= {limits.LARGEST}, value, NULL) AS value, text
    FROM data JOIN samples USING (subject_id) LEFT JOIN (
        SELECT subject_id, min(time)::DATE AS born FROM data WHERE {is_code("MEDS_BIRTH")}
        GROUP BY subject_id
    ) USING (subject_id)
    WHERE if(time IS NULL, NOT {is_code("MEDS_DEATH")}, time <= prediction_time)
        AND (time IS NULL OR hour >= -$hours OR is_birth OR time::DATE = born)
        AND NOT list_contains($dropped::VARCHAR[], code)"""
_EVENTS = """
    SELECT episode_id, hour, code AS variable, value FROM history
    WHERE hour IS NOT NULL AND value IS NOT NULL AND NOT is_birth ORDER BY ALL"""
_STATIC = f"""
    SELECT episode_id, if(is_birth, 'age', code) AS name,
        avg(if(is_birth, -hour / {_HOURS_A_YEAR}, value)) AS value
    FROM history WHERE if(is_birth, hour IS NOT NULL, hour IS NULL AND value IS NOT NULL)
    GROUP BY ALL"""
_NOTES = f"""
    SELECT episode_id, 0.0::DOUBLE AS hour, 'code' AS type,
        string_agg(word, ' ' ORDER BY word) AS text
    FROM (SELECT episode_id, {_WORD} AS word FROM history WHERE value IS NULL AND NOT is_birth)
    GROUP BY episode_id
    UNION ALL
    SELECT episode_id, 0.0, 'text', string_agg(text, ' ' ORDER BY hour, text)
    FROM history WHERE text IS NOT NULL AND value IS NULL GROUP BY episode_id
    ORDER BY episode_id, type"""


@dataclass(kw_only=True)
class Meds(Source):
    """A data set in the Medical Event Data Standard, with one task's labels.

    Each label is an episode, which sees its subject's data up to the label's prediction time.
    docs/meds.md is the guide.

    Args:
        path: The data set's root, which holds the folder `data`.
        labels_path: The task's label file, or its folder.
        lookback_days: Use only this many days before the prediction. By default the whole history
            is used.
        in_hospital: Whether to leave out those who were discharged before the prediction. By
            default the times of the labels decide.
        value_column: A further column of measurements, which is read before `numeric_value`.
        drop: Codes that must not be predictors.
        keep: Predictors that seem to give the label away, but are known at the prediction time.
    """

    title: ClassVar = "a MEDS data set"
    outcome_names: ClassVar = {"label": "the task's label"}
    prediction_time: ClassVar = "at each label's prediction time, from what was recorded until then"
    reading: ClassVar = ("lookback_days", "value_column", "drop")
    how_to_drop: ClassVar = "list it in dataset.drop=[{}]"

    path: Text
    labels_path: Text
    lookback_days: Positive | None = None
    in_hospital: bool | None = None
    value_column: Text | None = None
    drop: list[Name] = field(default_factory=list)
    keep: list[Name] = field(default_factory=list)

    def files(self) -> list[Path]:
        splits = [self._splits_file()] if self._splits_file().exists() else []
        return [*self._data_files(), *_parquet_files(Path(self.labels_path).expanduser()), *splits]

    def name_in_words(self, may_name_files: bool) -> str:
        if not may_name_files:
            return self.title
        root, labels = (Path(path).resolve().name for path in (self.path, self.labels_path))
        return f"the MEDS data set {root} with the labels {labels}"

    def load(self, window: Window = Window()) -> Cohort:
        return self._labelled(checks_drop=True)

    def _labelled(self, checks_drop: bool) -> Cohort:
        with self._opened() as (database, samples, cohort):
            cohort = self._with_splits(database, replace(cohort, outcomes=self._labels(samples)))
            cohort = still_there(database, cohort, self.in_hospital)
            dropped = self._dropped_codes(database)
            if checks_drop and (unknown := [name for name, codes in dropped.items() if not codes]):
                raise LacunaError(f"drop: {self.path} has no code {unknown[0]!r}")
            return self._with_history(database, cohort, dropped)

    def new_episodes(self, window: Window, known: Conventions) -> Iterator[Cohort]:
        """Yield an episode for each row of `labels_path`, which needs no labels here."""
        with self._opened() as (database, _, cohort):
            cohort = self._with_history(database, cohort, self._dropped_codes(database))
        yield _with_known_descriptors(cohort, known)

    def load_like(self, window: Window, known: Conventions) -> Cohort:
        # A code that the training data had to leave out need not occur here.
        cohort = self._labelled(checks_drop="drop" in self.given)
        return _with_known_descriptors(cohort, known)

    @contextmanager
    def _opened(self) -> Iterator[tuple[sql.Database, pd.DataFrame, Cohort]]:
        """Yield a database with `data` and `samples`, the label rows, and an empty cohort."""
        check_parameters(self)
        with sql.database() as database, sql.reading(f"{self.path}: the folder data"):
            database.execute("SET TimeZone = 'UTC'")  # or a time's meaning depends on the machine
            samples = self._samples(database)
            notices = define_data(database, self._data_files(), self.value_column)
            cohort = _cohort(samples, notices)
            _register_samples(database, cohort)
            yield database, samples, cohort

    def _dropped_codes(self, database: sql.Database) -> dict[str, list[str]]:
        """Return the codes that each name in `drop` stands for."""
        if not self.drop:
            return {}
        database.execute(f"""
            CREATE TEMP TABLE codes AS
            SELECT code, lower({_WORD}) AS word FROM (SELECT DISTINCT code FROM data)""")
        # The check for giveaways names a code by its word, and a variable up to any "=".
        query = f"""
            SELECT code FROM codes
            WHERE $name IN (code, split_part(code, '=', 1), word, 'the code ' || word)
                OR ($name = 'age' AND {is_code("MEDS_BIRTH")})"""
        return {
            name: [code for (code,) in database.execute(query, {"name": name}).fetchall()]
            for name in map(str, self.drop)
        }

    def _with_history(
        self, database: sql.Database, cohort: Cohort, dropped: dict[str, list[str]]
    ) -> Cohort:
        _register_samples(database, cohort)
        hours = math.inf if self.lookback_days is None else self.lookback_days * 24
        database.execute(_HISTORY, {"hours": hours, "dropped": [*chain(*dropped.values())]})
        [(rows,)] = database.sql("SELECT count(*) FROM history").fetchall()
        limits.ROWS.check(rows, "the episodes' histories", "set dataset.lookback_days")
        events, static, notes = (sql.frame(database, own) for own in (_EVENTS, _STATIC, _NOTES))
        if events.empty and static.empty and notes.empty:
            raise LacunaError(f"{self.path} has no data of these subjects by their prediction time")
        cells = len(cohort) * static["name"].nunique()
        limits.CELLS.check(cells, "the static codes of all episodes", "keep fewer codes")
        descriptors = static.pivot(index="episode_id", columns="name", values="value")
        return replace(
            cohort,
            descriptors=descriptors.reindex(cohort.ids).rename_axis(columns=None),
            events=events.astype({"variable": "category"}),
            notes=notes.astype({"type": "category"}),
        )

    def _data_files(self) -> list[Path]:
        return _parquet_files(Path(self.path).expanduser() / "data")

    def _splits_file(self) -> Path:
        return Path(self.path).expanduser() / "metadata" / "subject_splits.parquet"

    def _samples(self, database: sql.Database) -> pd.DataFrame:
        files = _parquet_files(Path(self.labels_path).expanduser())
        with sql.reading(self.labels_path):
            query = f"""
                SELECT * REPLACE (prediction_time::TIMESTAMP AS prediction_time)
                FROM {sql.parquet(*files)} ORDER BY subject_id, prediction_time"""
            samples = sql.frame(database, query)
        if samples[_KEYS].isna().any(axis=None):
            raise LacunaError(f"{self.labels_path} has a row without subject_id or prediction_time")
        if len(twice := samples.loc[samples.duplicated(_KEYS), _KEYS]):
            subject, moment = twice.iloc[0]
            raise LacunaError(
                f"{self.labels_path} labels subject {subject} twice at {moment}; "
                "it must hold the labels of one task"
            )
        ids = samples["subject_id"]
        if not ids.is_unique:
            ids = ids.astype("str") + "@" + samples["prediction_time"].map(pd.Timestamp.isoformat)
        return samples.set_axis(pd.Index(ids, name="episode_id"))

    def _labels(self, samples: pd.DataFrame) -> pd.DataFrame:
        labels = samples.filter(_LABEL_COLUMNS).dropna(axis="columns", how="all")
        if labels.shape[1] != 1:
            raise LacunaError(f"{self.labels_path} must fill one of {', '.join(_LABEL_COLUMNS)}")
        if "categorical_value" in labels:
            return labels.astype("str").set_axis(["label"], axis="columns")
        limits.refuse_extremes(labels := labels.astype(float), self.labels_path)
        if "integer_value" in labels:  # the standard's column for numbered classes
            labels = labels.map("{:.0f}".format, na_action="ignore").astype("str")
        return labels.set_axis(["label"], axis="columns")

    def _with_splits(self, database: sql.Database, cohort: Cohort) -> Cohort:
        if not (file := self._splits_file()).exists():
            return cohort
        with sql.reading(file):
            query = f"SELECT DISTINCT subject_id, split FROM {sql.parquet(file)}"
            listed = database.sql(query).df().set_index("subject_id")["split"]
        if listed.index.has_duplicates:
            subject = listed.index[listed.index.duplicated()][0]
            raise LacunaError(f"{file} puts subject {subject} in two splits")
        split = cohort.patients.map(listed).astype("str")
        episodes = cohort.episodes.assign(held_out=split == "held_out")
        cohort = replace(cohort, episodes=episodes, groups=split.to_frame("split"))
        standard = split.isin(["train", "tuning", "held_out"])
        return cohort.keep("in the split train, tuning or held_out", standard)


def _with_known_descriptors(cohort: Cohort, known: Conventions) -> Cohort:
    """A static code that none of these subjects has is a gap."""
    return replace(cohort, descriptors=cohort.descriptors.reindex(columns=[*known.descriptors]))


def _cohort(samples: pd.DataFrame, notices: list[str]) -> Cohort:
    names = {"subject_id": "patient_id", "prediction_time": "time"}
    episodes = samples[list(names)].rename(columns=names)
    attrition = {"in the label files": len(samples)}
    return Cohort(episodes, samples[[]], samples[[]], attrition=attrition, notices=notices)


def _register_samples(database: sql.Database, cohort: Cohort) -> None:
    wanted = cohort.episodes[["patient_id", "time"]].set_axis(_KEYS, axis="columns")
    database.register("samples", wanted.reset_index())


def _parquet_files(place: Path) -> list[Path]:
    """Return the Parquet files, except in hidden folders, where MEDS tools keep their logs."""
    files = [
        file
        for file in place.rglob("*.parquet")
        if not any(part.startswith(".") for part in file.relative_to(place).parts)
    ]
    if not (files or place.is_file()):
        raise LacunaError(f"{place} must be a folder that holds .parquet files")
    return sorted(files) or [place]

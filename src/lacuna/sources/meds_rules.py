"""Who has died or left by the prediction time, as far as MEDS data tell.

A label does not say what it is for. One that is predicted at discharge, or for an outpatient,
rightly comes after a stay. So a discharge counts only in a task that is timed from admission.
"""

from collections.abc import Iterator

import pandas as pd

from lacuna.sources import sql
from lacuna.sources.meds_data import is_code

# How the codes begin that start and end a stay. MEDS has no standard ones; these are its ETLs'.
_DISCHARGE = "(hospital_|mimic_iv_)?discharge(_location)?"
_STAYS = {
    "in hospital": ("(hospital_|mimic_iv_)?admission", _DISCHARGE),
    "in the ICU": ("(icu|unit)_admission", f"(icu|unit)_discharge|{_DISCHARGE}"),
}
_LEAST_SHARING = 0.01  # of the labels, for their time since admission to be no coincidence
_LEAST_TIMED = 0.5  # of the labels, for a task to be timed from admission
_LEAST_STAYING = 0.1  # of those; if nearly all have left, the task is about the time after a stay


def rules(database: sql.Database, in_hospital: bool) -> Iterator[tuple[str, pd.Series]]:
    """Those that the data can decide, each with which episodes of the table `samples` pass it."""
    codes = "|".join(code for pair in _STAYS.values() for code in pair)
    database.execute(f"""
        CREATE TEMP TABLE moves AS SELECT subject_id, time, code FROM data
        WHERE {is_code("MEDS_DEATH")} OR {_begins(codes)}""")
    if database.sql(f"FROM moves WHERE {is_code('MEDS_DEATH')} LIMIT 1").fetchall():
        yield "alive at the prediction time", _hours_since(database, is_code("MEDS_DEATH")).isna()
    if in_hospital:
        yield from _still_there(database)


def _still_there(database: sql.Database) -> Iterator[tuple[str, pd.Series]]:
    """The rule for the kind of stay that most labels are timed from, if there is one."""
    admitted = {place: _hours_since(database, _begins(_STAYS[place][0])) for place in _STAYS}
    timed = {place: _is_shared(hours) for place, hours in admitted.items()}
    place = max(_STAYS, key=lambda place: timed[place].sum())
    left = _hours_since(database, _begins(_STAYS[place][1])) < admitted[place]
    if timed[place].mean() >= _LEAST_TIMED and (~left[timed[place]]).mean() >= _LEAST_STAYING:
        yield f"{place} at the prediction time", ~(left & timed[place])


def _is_shared(hours: pd.Series) -> pd.Series:
    sharing = hours.map(hours.value_counts())
    return (hours > 0) & (sharing >= max(2, _LEAST_SHARING * len(hours)))


def _begins(pattern: str) -> str:
    return f"regexp_matches(code, '^({pattern})(/|$)', 'i')"


def _hours_since(database: sql.Database, condition: str) -> pd.Series:
    """From the latest such row to each episode's prediction time; a gap if none came by then."""
    query = f"""
        SELECT episode_id, (epoch_us(prediction_time) - epoch_us(max(time))) / 3600e6 AS hours
        FROM samples LEFT JOIN (FROM moves WHERE {condition}) AS found
            ON found.subject_id = samples.subject_id AND time <= prediction_time
        GROUP BY episode_id, prediction_time ORDER BY episode_id"""
    return database.sql(query).to_arrow_table().to_pandas().set_index("episode_id")["hours"]

"""Where the ICU databases' descriptors differ in meaning or in detail."""

from collections.abc import Collection, Mapping

import pandas as pd

from lacuna.core.cohort import Cohort

# eICU's fields describe entering the unit, and MIMIC's entering the hospital. The first release
# gave both MIMIC's names, which its saved models and its users' settings still hold.
EICU_NAMES = {
    "admission_type": "unit_stay_type",
    "admission_location": "unit_admit_source",
    "diagnosis": "apache_diagnosis",
}
# The levels that a release of MIMIC may count under a broader one.
_BROADER_LEVELS = {
    "insurance": dict.fromkeys(["private", "government", "self pay", "no charge"], "other"),
    "admission_type": dict.fromkeys(
        ["urgent", "observation admit", "eu observation", "direct observation"], "emergency"
    ),
}


def is_icu_database(cohort: Cohort) -> bool:
    """Only those sources promise Lacuna's names, levels and units, and so only they have ranges."""
    return bool(cohort.conventions.ranges)


def in_broad_levels(descriptors: pd.DataFrame) -> pd.DataFrame:
    """With only the distinctions that all releases make alike."""
    return descriptors.replace(_BROADER_LEVELS)


def in_known_levels(
    descriptors: pd.DataFrame, known: Mapping[str, Collection[str]]
) -> pd.DataFrame:
    """A level that is not among the `known` ones becomes its broader level, if that is."""
    changes = {}
    for name, broader in _BROADER_LEVELS.items():
        levels = known.get(name, ())
        if found := {a: b for a, b in broader.items() if a not in levels and b in levels}:
            changes[name] = found
    return descriptors.replace(changes) if changes else descriptors

"""Reconciles the descriptors that differ between ICU databases, in meaning or in detail."""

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
    """Return whether the cohort has Lacuna's standard names, levels and units.

    Only the ICU sources promise those, and they are also the only ones with plausible ranges.
    """
    return bool(cohort.conventions.ranges)


def in_broad_levels(descriptors: pd.DataFrame) -> pd.DataFrame:
    """Return the descriptors with only those distinctions that every release of MIMIC makes."""
    return descriptors.replace(_BROADER_LEVELS)


def in_known_levels(
    descriptors: pd.DataFrame, known: Mapping[str, Collection[str]]
) -> pd.DataFrame:
    """Replace each level that is not among the `known` ones by its broader level, if that is."""
    changes = {}
    for name, broader in _BROADER_LEVELS.items():
        levels = known.get(name, ())
        if found := {a: b for a, b in broader.items() if a not in levels and b in levels}:
            changes[name] = found
    return descriptors.replace(changes) if changes else descriptors

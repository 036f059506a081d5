"""Applies a split of patients in the file format of Harutyunyan et al. (2019)."""

from dataclasses import replace

from lacuna.core.cohort import Cohort
from lacuna.core.errors import LacunaError
from lacuna.sources.tables.columns import read_ids
from lacuna.sources.tables.header import read_sheet


def with_fixed_split(cohort: Cohort, path: str) -> Cohort:
    """Return the cohort with the file's test patients marked as held out.

    The file has no header. Each row holds a patient's id, then 1 for test or 0 for training.
    """
    sheet = read_sheet(path, names=["patient", "test"], skip_header=True)
    listed, test = read_ids(sheet, "patient").astype("str"), sheet.text("test")
    sheet.require(test.isin(["0", "1"]), "test", "must be 1 for test or 0 for training")
    sheet.require(~listed.duplicated(), "patient", "is listed twice")
    patients = cohort.patients.astype("str")
    held_out = patients.isin(listed[test == "1"])
    if not held_out.any():
        raise LacunaError(f"{path} marks no patient of this cohort for test")
    if unlisted := (~patients.isin(listed)).sum():
        notice = f"{unlisted:,} episodes are not in the split file, and are used for training."
        cohort.notices.append(notice)
    return replace(cohort, episodes=cohort.episodes.assign(held_out=held_out))

"""One split."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lacuna.core.cohort import Cohort
from lacuna.core.errors import LacunaError
from lacuna.core.parameters import Cell, Fraction
from lacuna.core.splits import holdout_by_patient
from lacuna.protocols.base import SplitProtocol
from lacuna.protocols.sides import TIME, as_level, latest
from lacuna.targets import Target

_FEW_LEVELS = 5  # a column with fewer may well say train and test, so chance must not choose


@dataclass(kw_only=True)
class Holdout(SplitProtocol):
    """The source's own split where it has one, or else a random `test_share` of the patients.

    With `by`: the latest `test_share` of the episodes, the levels named in `test`, or a random
    `test_share` of the levels.
    """

    test_share: Fraction = 0.2
    test: Cell | list[Cell] | None = None

    def check_settings(self) -> None:
        if self.test is not None and self.by in (None, TIME):
            raise LacunaError("test lists values of a column; name that with protocol.by=COLUMN")

    def held_out(
        self, cohort: Cohort, key: pd.Series, labelled: np.ndarray, target: Target
    ) -> list[np.ndarray]:
        if self.by is None and "held_out" in cohort.episodes:
            return [cohort.episodes["held_out"].to_numpy(bool)]
        if self.by == TIME:
            return [latest(key, labelled, self.test_share)]
        if self.test is not None or (self.by is not None and key.nunique() < _FEW_LEVELS):
            return [key.isin(self._test_levels(key)).to_numpy()]
        _, rows = holdout_by_patient(key[labelled].to_numpy(), self.test_share, self.seed)
        return [key.isin(key[labelled].iloc[rows]).to_numpy()]

    def _test_levels(self, key: pd.Series) -> set[str]:
        given = self.test if isinstance(self.test, list) else [self.test]
        wanted = {as_level(value) for value in given if value is not None}
        if not (wanted and wanted < set(key)):
            levels = ", ".join(sorted(set(key))[:20])
            raise LacunaError(f"protocol.test must list some of the values of {self.by}: {levels}")
        return wanted

"""Cross-validation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lacuna.core.cohort import Cohort
from lacuna.core.errors import LacunaError
from lacuna.core.parameters import TwoOrMore
from lacuna.core.splits import folds_by_patient
from lacuna.protocols.base import SplitProtocol
from lacuna.protocols.sides import TIME


@dataclass(kw_only=True)
class CrossValidation(SplitProtocol):
    """Holds every episode out once, whatever the source's own split. Each fold refits all.

    With `by`, it deals out that column's levels; with fewer levels than folds, one to a fold.
    """

    folds: TwoOrMore = 5

    def check_settings(self) -> None:
        if self.by == TIME:
            raise LacunaError(
                "folds would train on the future; split by time with protocol=holdout"
            )

    def held_out(self, cohort: Cohort, key: pd.Series, labelled: np.ndarray) -> list[np.ndarray]:
        known, count = key[labelled], self.folds
        if self.by is not None and (count := min(count, known.nunique())) < 2:
            raise LacunaError(f"all episodes have the same {self.by}, so it cannot split them")
        folds = folds_by_patient(known.to_numpy(), count, self.seed)
        return [key.isin(known.iloc[rows]).to_numpy() for _, rows in folds]

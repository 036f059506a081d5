"""Cross-validation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lacuna.core.cohort import Cohort
from lacuna.core.errors import LacunaError
from lacuna.core.parameters import TwoOrMore
from lacuna.core.splits import folds_by_patient
from lacuna.protocols.base import SplitProtocol
from lacuna.protocols.pooling import Design
from lacuna.protocols.sides import TIME
from lacuna.targets import Target


@dataclass(kw_only=True)
class CrossValidation(SplitProtocol):
    """Holds every episode out once, whatever the source's own split. Each fold refits all.

    With `by`, it deals out that column's levels; with fewer levels than folds, one to a fold.
    Classes are ranked within each fold, so for them it makes fewer folds rather than tiny ones.
    """

    folds: TwoOrMore = 5

    def check_settings(self) -> None:
        if self.by == TIME:
            raise LacunaError(
                "folds would train on the future; split by time with protocol=holdout"
            )

    def held_out(
        self, cohort: Cohort, key: pd.Series, labelled: np.ndarray, target: Target
    ) -> list[np.ndarray]:
        known, count = key[labelled], self.folds
        if self.by is not None and (count := min(count, known.nunique())) < 2:
            raise LacunaError(f"all episodes have the same {self.by}, so it cannot split them")
        count = int(min(count, target.most_folds(cohort.patients[labelled].nunique())))
        folds = folds_by_patient(known.to_numpy(), count, self.seed)
        return [key.isin(known.iloc[rows]).to_numpy() for _, rows in folds]

    def _check(self, design: Design) -> None:
        super()._check(design)
        if not design.target.can_score(design.held_out.to_numpy(), design.folds):
            remedy = "lower protocol.folds"
            if self.by is not None:
                remedy = f"{self.by} may decide the outcome, so split by another column"
            raise LacunaError(f"no fold holds two outcomes, so AUROC is undefined; {remedy}")

    def _notices(self, design: Design) -> list[str]:
        most = design.target.most_folds(design.cohort.patients.loc[design.labels.index].nunique())
        if len(design.divisions) == most < self.folds:
            return [
                f"The patients were dealt into {most} folds, not {self.folds}: AUROC compares "
                "patients within a fold, so each fold needs several."
            ]
        return []

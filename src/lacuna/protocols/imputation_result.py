"""What an imputation study found."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import pandas as pd

from lacuna.core.spreadsheet import write_csv
from lacuna.protocols.result import Result

ERRORS_FIGURE, PATIENT_FIGURE, LATENT_FIGURE = "errors.png", "one_patient.png", "latent_space.png"
REPEATS_FILE = "repeats.csv"


@dataclass(eq=False, kw_only=True, repr=False)
class ImputationResult(Result):
    """docs/imputation.md describes each field.

    Attributes:
        example: For one row, its hidden cells and draws from their posterior.
        latent: The held-out rows' latent means, most relevant first, indexed by their gaps.
    """

    large: ClassVar = (*Result.large, "repeats", "example", "latent")

    by_share: dict[str, dict[str, float]]
    by_column: dict[str, dict[str, float]]
    repeats: pd.DataFrame
    example: tuple[pd.DataFrame, pd.DataFrame] | None
    latent: pd.DataFrame | None

    @property
    def is_cross_validated(self) -> bool:
        return self.n["test"] == list(self.attrition.values())[-1]

    def write(self, folder: Path) -> None:
        write_csv(self.repeats, folder / REPEATS_FILE)
        super().write(folder)

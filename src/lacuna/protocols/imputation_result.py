"""What an imputation study found."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import pandas as pd

from lacuna.protocols.result import Result

ERRORS_FIGURE, PATIENT_FIGURE, LATENT_FIGURE = "errors.png", "one_patient.png", "latent_space.png"
REPEATS_FILE = "repeats.csv"


@dataclass(eq=False, kw_only=True)
class ImputationResult(Result):
    """docs/imputation.md describes each field.

    Attributes:
        example: For one row, its hidden cells and draws from their posterior.
        latent: The held-out rows' latent means, most relevant first, indexed by their gaps.
    """

    public_files: ClassVar = (*Result.public_files, REPEATS_FILE, ERRORS_FIGURE)
    files_with_rows: ClassVar = (*Result.files_with_rows, PATIENT_FIGURE, LATENT_FIGURE)
    large: ClassVar = (*Result.large, "repeats", "example", "latent")

    by_share: dict[str, dict[str, float]]
    by_column: dict[str, dict[str, float]]
    repeats: pd.DataFrame
    example: tuple[pd.DataFrame, pd.DataFrame] | None
    latent: pd.DataFrame | None

    def write(self, folder: Path) -> None:
        self.repeats.to_csv(folder / REPEATS_FILE, index=False)
        super().write(folder)

"""What a run found."""

import json
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from lacuna.evaluation.description import attrition_table

FORMAT_VERSION = 1
RESULT_FILE = "result.json"
PREDICTIONS_FILE = "predictions.parquet"
ATTRITION_FILE = "attrition.csv"
ROC_FIGURE = "roc.png"


@dataclass(eq=False, kw_only=True)
class Result:
    """All but the `tables` goes to `result.json`; docs/runs.md describes each field."""

    public_files: ClassVar[tuple[str, ...]] = (RESULT_FILE, ATTRITION_FILE, ROC_FIGURE)
    files_with_rows: ClassVar[tuple[str, ...]] = (PREDICTIONS_FILE,)
    tables: ClassVar[tuple[str, ...]] = ("predictions",)

    predictions: pd.DataFrame
    n: dict[str, int]
    unlabelled: int = 0
    straddling: int = 0
    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    validation: dict[str, float] = field(default_factory=dict)
    constant_baseline: dict[str, float]
    roc: dict[str, list[float]] = field(default_factory=dict)
    operating_points: dict[str, dict[str, Any]] = field(default_factory=dict)
    within_folds: dict[str, float] = field(default_factory=dict)
    unlinked: dict[str, float] = field(default_factory=dict)
    chosen: dict[str, Any] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)
    attrition: dict[str, int]
    external_attrition: dict[str, int] = field(default_factory=dict)
    implausible: dict[str, int]
    giveaways: dict[str, float] = field(default_factory=dict)
    notices: list[str]
    simulated: bool
    transductive: bool = False
    run_id: str = ""
    data_fingerprint: str = ""
    seconds: dict[str, float] = field(default_factory=dict)
    cached: list[str] = field(default_factory=list)

    def write(self, folder: Path) -> None:
        self.predictions.to_parquet(folder / PREDICTIONS_FILE, index=False)
        sources = {"dataset": self.attrition, "external": self.external_attrition}
        tables = {name: attrition_table(rules) for name, rules in sources.items() if rules}
        pd.concat(tables, names=["source"]).to_csv(folder / ATTRITION_FILE)
        summary = {f.name: getattr(self, f.name) for f in fields(self) if f.name not in self.tables}
        text = json.dumps({"format_version": FORMAT_VERSION, **summary}, indent=2)
        # Written last and in one step, so that it exists only for a whole result.
        partial = folder / f"{RESULT_FILE}.partial"
        partial.write_text(text + "\n")
        partial.replace(folder / RESULT_FILE)

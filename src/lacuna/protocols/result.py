"""What a run found."""

import json
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import pandas as pd

from lacuna.evaluation.description import attrition_table

FORMAT_VERSION = 1
RESULT_FILE = "result.json"
PREDICTIONS_FILE = "predictions.parquet"
ATTRITION_FILE = "attrition.csv"


@dataclass(eq=False)
class Result:
    """All but `predictions` goes to `result.json`; docs/runs.md describes each field."""

    predictions: pd.DataFrame
    n: dict[str, int]
    unlabelled: int
    straddling: int
    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    validation: dict[str, float]
    constant_baseline: dict[str, float]
    within_folds: dict[str, float]
    unlinked: dict[str, float]
    chosen: dict[str, Any]
    curves: dict[str, list[float]]
    attrition: dict[str, int]
    external_attrition: dict[str, int]
    implausible: dict[str, int]
    giveaways: dict[str, float]
    notices: list[str]
    simulated: bool
    transductive: bool
    run_id: str = ""
    data_fingerprint: str = ""
    seconds: dict[str, float] = field(default_factory=dict)
    cached: list[str] = field(default_factory=list)

    def write(self, folder: Path) -> None:
        self.predictions.to_parquet(folder / PREDICTIONS_FILE, index=False)
        sources = {"dataset": self.attrition, "external": self.external_attrition}
        tables = {name: attrition_table(rules) for name, rules in sources.items() if rules}
        pd.concat(tables, names=["source"]).to_csv(folder / ATTRITION_FILE)
        summary = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "predictions"}
        text = json.dumps({"format_version": FORMAT_VERSION, **summary}, indent=2)
        # Written last and in one step, so that it exists only for a whole result.
        partial = folder / f"{RESULT_FILE}.partial"
        partial.write_text(text + "\n")
        partial.replace(folder / RESULT_FILE)

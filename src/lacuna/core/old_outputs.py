"""Recognises, by their content, the outputs of versions of Lacuna that kept no record of them."""

import re
from pathlib import Path

from lacuna.core.files import files_in
from lacuna.core.record import recorded_checksums

_PREDICTIONS = (
    r"episode_id,prediction,low,high"
    r'(,outcome_low,outcome_high|,probability_[^,\n]*|,"probability_[^"]*")*'
    r"(,moved_by,measure_next)?\n"
)
_JSON = r'\{\n  "format_version": 1,\n  '
_BEGINNINGS = {
    "result.json": _JSON + '"outcome": .*"constant_baseline": ',
    "sweep.json": _JSON + '"run_id": ',
    "last.json": _JSON + '"run_id": ',
    "search.json": _JSON + '"study": "search-',
    "study.json": _JSON + '"cautions": ',
    "tests.json": r'\[\n  \{\n    "first": ',
    ".jobs/*.json": r'\{\n  "folder": ',
    "best.sh": r'#!/bin/sh\nexec lacuna [^\n]* "\$@"\n\Z',
    "error.txt": r"Traceback [^\n]*\n[^\n]*lacuna.cli.job\.py",
    "config.yaml": r".*_target_: lacuna\.config\.build\.Tracking",
    "hydra.yaml": r".*path: lacuna\.conf\n",
    "*.html": r"<!doctype html>.*default-src 'none'; img-src data:; style-src 'unsafe-inline'",
}
# A user's file could begin like one of these, so they count only beside a recognised `last_file`.
_VOUCHED_BEGINNINGS = {
    "attrition.csv": r"source,rule,removed,left\n",
    "odds_ratios.csv": r"(class,)?term,per,versus,odds_ratio,low,high\n",
    "repeats.csv": r"share,repeat,mae,coverage,width,mean_mae,mean_coverage,mean_width,cells\n",
    "overrides.yaml": r"- |\[\]\n",
    "model/MLmodel": r".*loader_module: lacuna\.",
    "model/lacuna.json": _JSON + '"sha256": ',
    "model/pipeline.npz": "PK",
    "model/python_env.yaml": r'\{\n  "python": ',
    "model/requirements.txt": r"lacuna-ehr==\S+\n\Z",
    # Figures are known by Lacuna's widths: 316.8 points, or 1,600, 1,800 or 1,000 pixels.
    "*.pdf": r"%PDF-1\.4\n%\xac\xdc \xab\xba.*?/MediaBox \[ 0 0 316\.8 ",
    "*.svg": r'<\?xml .*?<svg [^>]*width="316\.8pt".*?Matplotlib v',
    "*.png": r"\x89PNG.{7}IHDR\0\0(\x06\x40|\x07\x08|\x03\xe8).*?Matplotlib v",
}
_COLUMNS = {
    "predictions.parquet": r"(?=.*^episode_id$)(?=.*^label$)(?=.*^prediction$)",
    "episodes.parquet": r"episode_id\npatient_id(\n(subgroup|gap):.*)?\Z",
}
_CHARACTERS_READ = 100_000
_SECONDS_TO_COPY = 1  # The files of a copied folder get their times in any order.


def is_old_output(path: Path, last_file: Path | None) -> bool:
    """Return whether Lacuna wrote this file or folder, which is not in its folder's record.

    Args:
        path: The file or folder in question.
        last_file: The file that the same command wrote last, such as a run's `result.json`. If it
            is Lacuna's, so is a file with Lacuna's kind of content that is no newer. With None,
            `path` is judged by its own beginning alone.
    """
    if last_file is None:
        return _begins_with(path, _pattern(path, _BEGINNINGS) or _PREDICTIONS)
    if not all(map(_has_lacunas_content, files_in(path))):
        return False
    if not last_file.exists():  # A trial or a failed run left only its config and its lock.
        return path.name == "config.yaml" and path.with_name(".lock").exists()
    if recorded_checksums(last_file) or not is_old_output(last_file, None):
        return False
    finished = last_file.stat().st_mtime + _SECONDS_TO_COPY
    return all(file.stat().st_mtime <= finished for file in files_in(path))


def _has_lacunas_content(file: Path) -> bool:
    if columns := _pattern(file, _COLUMNS):
        return bool(re.match(columns, "\n".join(_parquet_columns(file)), re.DOTALL | re.MULTILINE))
    beginning = _pattern(file, _BEGINNINGS | _VOUCHED_BEGINNINGS)
    return beginning is not None and _begins_with(file, beginning)


def _pattern(path: Path, by_name: dict[str, str]) -> str | None:
    return next((pattern for name, pattern in by_name.items() if path.match(name)), None)


def _parquet_columns(file: Path) -> list[str]:
    import pandas as pd  # It is slow to import, and this check is seldom needed.

    try:
        return [str(name) for name in pd.read_parquet(file)]
    except (OSError, ValueError):  # It is not a Parquet file.
        return []


def _begins_with(path: Path, pattern: str) -> bool:
    if not path.is_file():
        return False
    with path.open(encoding="latin-1") as file:  # Latin-1 can decode any bytes.
        return bool(re.match(pattern, file.read(_CHARACTERS_READ), re.DOTALL))

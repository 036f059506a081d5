"""Recognises the files that Lacuna wrote before it kept a record of them."""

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
    "best.json": r'\{\n  "trial": \d+\n\}\n\Z',
    "tests.json": r'\[\n  \{\n    "first": ',
    ".jobs/*.json": r'\{\n  "folder": ',
    "best.sh": r'#!/bin/sh\nexec lacuna [^\n]* "\$@"\n\Z',
    "error.txt": r"Traceback [^\n]*\n[^\n]*lacuna.cli.job\.py",
    "config.yaml": r".*_target_: lacuna\.config\.build\.Tracking",
    "hydra.yaml": r".*path: lacuna\.conf\n",
    "*.html": r"<!doctype html>.*default-src 'none'; img-src data:; style-src 'unsafe-inline'",
}
_CHARACTERS_READ = 100_000
_SECONDS_TO_COPY = 1  # a copied folder's files get their times in any order


def is_old_output(path: Path, last_file: Path | None) -> bool:
    """Whether Lacuna wrote this file, which is not in its folder's record.

    Args:
        last_file: The file that the same command wrote last, if that one vouches for `path`.
            A file that was changed after it is the user's.
    """
    beginning = next((text for name, text in _BEGINNINGS.items() if path.match(name)), None)
    if last_file is None:
        return _begins_with(path, beginning or _PREDICTIONS)
    if beginning and not _begins_with(path, beginning):
        return False
    if not last_file.exists():  # a trial or a failed run left only its config and its lock
        return path.name == "config.yaml" and path.with_name(".lock").exists()
    if recorded_checksums(last_file) or not is_old_output(last_file, None):
        return False
    finished = last_file.stat().st_mtime + _SECONDS_TO_COPY
    return all(file.stat().st_mtime <= finished for file in files_in(path))


def _begins_with(path: Path, pattern: str) -> bool:
    if not path.is_file():
        return False
    with path.open(encoding="utf-8", errors="replace") as file:
        return bool(re.match(pattern, file.read(_CHARACTERS_READ), re.DOTALL))

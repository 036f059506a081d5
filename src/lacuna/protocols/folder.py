"""A run's folder: which files it has, who may see them, and what becomes of an earlier result."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lacuna.core.errors import LacunaError
from lacuna.core.files import alone_in, discard, file_digest, whole
from lacuna.protocols.imputation_result import (
    ERRORS_FIGURE,
    LATENT_FIGURE,
    PATIENT_FIGURE,
    REPEATS_FILE,
)
from lacuna.protocols.result import (
    ATTRITION_FILE,
    FIGURES,
    ODDS_FILE,
    REPORT_FILE,
    RESULT_FILE,
    ROW_FILES,
    figure_files,
)
from lacuna.scoring.storage import MODEL_FOLDER, STATE

CONFIG_FILE, PREVIOUS = "config.yaml", "previous_results"
_NAME_LENGTH = 12
PUBLIC = (
    RESULT_FILE, ATTRITION_FILE, REPORT_FILE, REPEATS_FILE, ERRORS_FIGURE,
    *(file.as_posix() for file in figure_files(Path(FIGURES))),
)  # fmt: skip
# A model holds training rows, or what gives them away: words, levels, neighbours.
PRIVATE = (*ROW_FILES, PATIENT_FIGURE, LATENT_FIGURE, ODDS_FILE, MODEL_FOLDER)


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """No older file may pass for the new run's, and none is lost before that run has finished."""
    with alone_in(folder, "another run is at work"):
        if (model := folder / MODEL_FOLDER).exists() and not (model / STATE).exists():
            raise LacunaError(f"{model} is in the way of the run's model; move it")
        older = [name for name in (*PUBLIC, *PRIVATE, CONFIG_FILE) if (folder / name).exists()]
        if RESULT_FILE in older:
            _keep(folder, older)
        for name in older:  # result.json goes first, as it vouches for the others
            discard(folder / name)
        yield
        for kept in _kept(folder):
            discard(kept)
        with suppress(OSError):  # there is none, or it has files of the user's
            (folder / PREVIOUS).rmdir()


def result_folder(folder: Path, run_id: str) -> Path | None:
    """Where this run's whole result is now, if it is still in the folder that it wrote to."""
    for place in (folder, *_kept(folder)):
        with suppress(OSError, ValueError, KeyError, TypeError):  # absent, or another program's
            if json.loads((place / RESULT_FILE).read_text())["run_id"] == run_id:
                return place
    return None


def _keep(folder: Path, names: list[str]) -> None:
    place = folder / PREVIOUS / file_digest(folder / RESULT_FILE)[:_NAME_LENGTH]
    place.parent.mkdir(exist_ok=True)
    if not place.exists():
        with whole(place) as kept:
            for name in names:
                (kept / name).parent.mkdir(exist_ok=True)
                copy = shutil.copytree if name == MODEL_FOLDER else shutil.copy
                copy(folder / name, kept / name)


def _kept(folder: Path) -> list[Path]:
    pattern = f"{PREVIOUS}/{'[0-9a-f]' * _NAME_LENGTH}/{RESULT_FILE}"
    return [file.parent for file in folder.glob(pattern)]

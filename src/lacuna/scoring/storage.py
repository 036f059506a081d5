"""A model as a folder of data. Loading it runs no code from the folder."""

import json
from collections.abc import Collection
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from lacuna.core.errors import LacunaError
from lacuna.core.files import file_digest, write_json
from lacuna.pipeline.state import UnstorableError, read_state, write_state
from lacuna.pipeline.version import code_version
from lacuna.scoring.model import Model

FORMAT_VERSION = 2  # format 1 had no codes for a gap by column, and reads as it is
MODEL_FOLDER, MANIFEST, STATE = "model", "lacuna.json", "pipeline.npz"
_TRUSTED_PACKAGES = ("sklearn", "lightgbm", "lacuna.imputers", "lacuna.models")
_TRUSTED_TYPES = ("numpy.dtype", "collections.OrderedDict", "collections.defaultdict")


def save_model(model: Model, folder: Path) -> None:
    """Into a new folder. The manifest comes last, so a folder with one is whole."""
    folder.mkdir(parents=True)
    with (folder / STATE).open("wb") as file:
        write_state(model, file, _dump_other)
    manifest = {"format_version": FORMAT_VERSION, "sha256": file_digest(folder / STATE)}
    write_json(folder / MANIFEST, manifest | {"run_id": model.run_id, "code": code_version()})


def model_folder(path: Path) -> Path:
    """That of a model, or of the run that wrote one."""
    for folder in (path, path / MODEL_FOLDER):
        if (folder / MANIFEST).is_file():
            return folder
    raise LacunaError(f"{path} is not the folder of a whole model: it has no {MANIFEST}")


def load_model(path: Path, trusted: Collection[str] = ()) -> Model:
    """`trusted` names the types from other packages that the model may hold."""
    folder = model_folder(path)
    try:
        manifest = json.loads((folder / MANIFEST).read_text())
        if (found := manifest["format_version"]) > FORMAT_VERSION:
            raise LacunaError(
                f"the model in {folder} has format {found}, and this Lacuna reads up to "
                f"{FORMAT_VERSION}; upgrade Lacuna"
            )
        if file_digest(folder / STATE) != manifest["sha256"]:
            raise ValueError(f"{STATE} does not match its checksum")
        model = read_state(folder / STATE, partial(_load_other, trusted=trusted))
        if not isinstance(model, Model):
            raise TypeError(f"{STATE} holds no model")
    except Exception as error:
        if type(error) is LacunaError:
            raise
        raise LacunaError(f"the model in {folder} is damaged ({error}); copy it again") from None
    return model


def _dump_other(value: Any) -> bytes:
    import skops.io  # it imports all of scikit-learn

    try:
        return skops.io.dumps(value)
    except Exception as error:
        raise UnstorableError(f"skops cannot store {type(value).__name__}: {error}") from error


def _load_other(content: bytes, trusted: Collection[str]) -> Any:
    import skops.io

    types = skops.io.get_untrusted_types(data=content)
    if refused := [t for t in types if t not in (*trusted, *_TRUSTED_TYPES) and not _is_known(t)]:
        raise LacunaError(
            "the model holds types whose code Lacuna does not vouch for; if you trust them and "
            f"the model's origin, pass trusted=[{','.join(refused)}]"
        )
    return skops.io.loads(content, trusted=types)


def _is_known(name: str) -> bool:
    """A class that one of the trusted packages defines; never a function, or what they import."""
    module, _, own = name.rpartition(".")
    if "__" in module or not f"{module}.".startswith(tuple(f"{p}." for p in _TRUSTED_PACKAGES)):
        return False
    found = getattr(import_module(module), own, None)
    return isinstance(found, type) and found.__module__ == module

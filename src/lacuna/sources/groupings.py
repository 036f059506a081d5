"""Turns each publisher's wording into Lacuna's: destinations, units, note types, coma scores."""

import fnmatch
import re
from collections.abc import Iterable, Mapping

import pandas as pd

from lacuna.core.errors import LacunaError
from lacuna.sources.extensions import extended_table

_ICD_CODE = re.compile(r"[A-Z]?[0-9][0-9A-Z]*")


class Groupings:
    """Rows of `field`, `text` and `group`. Case is ignored, `*` is any text, the first row wins."""

    def __init__(self, path: str | None = None, renamed: Mapping[str, str] = {}) -> None:
        """A row whose field is in `renamed` holds for the field's new name."""
        self._rows: dict[str, list[tuple[str, str]]] = {}
        table = extended_table("groupings.csv", path, ["field", "text", "group"], {})
        for field, text, group in table.to_numpy():
            self._rows.setdefault(renamed.get(field, field), []).append((text.lower(), group))

    def group(self, field: str, text: str, default: str | None = None) -> str | None:
        """A text's group: None if that is empty, and `default` if no row matches."""
        text = text.strip().lower()
        rows = self._rows.get(field, [])
        return next((to for like, to in rows if fnmatch.fnmatchcase(text, like)), default) or None

    def grouped(self, field: str, texts: pd.Series, keep_others: bool = False) -> pd.Series:
        groups = {
            text: self.group(field, text, text.strip().lower() if keep_others else None)
            for text in texts.dropna().unique()
        }
        return texts.map(groups).astype("str")

    def has_diagnosis(self, codes: pd.Series, wanted: Iterable[str | int]) -> pd.Series:
        """Which ICD codes are in a wanted group, or start with a wanted code. Dots are ignored."""
        patterns = [pattern for name in wanted for pattern in self._code_patterns(str(name))]
        wanted_code = re.compile("|".join(fnmatch.translate(p.replace(".", "")) for p in patterns))
        plain = codes.str.strip().str.lower().str.replace(".", "")
        return plain.isin(filter(wanted_code.match, plain.dropna().unique()))

    def _code_patterns(self, name: str) -> list[str]:
        rows = self._rows["icd_code"]
        if patterns := [text for text, group in rows if group == name]:
            return patterns
        if not _ICD_CODE.fullmatch(name.upper().replace(".", "")):
            groups = ", ".join(sorted({group for _, group in rows}))
            raise LacunaError(f"diagnoses: {name!r} is neither an ICD code nor one of: {groups}")
        return [f"{name.lower()}*"]

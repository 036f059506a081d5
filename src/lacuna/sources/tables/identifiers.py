"""Columns that name a patient or a record. As predictors, they would let a model recognise rows."""

import re

from lacuna.sources.tables.sheet import Sheet

_NUMBERED = "[-_. ]?(?:id|nr|nbr|no|num|number|#)\\.?"
_PERSON = "patient|pat|pt|subject|u?subj|person|participant|nhs"
_RECORD = "record|stay|encounter|admission|case|row|study|visit|hospital|unitstay"
_PATIENT = re.compile(rf"(?:{_PERSON}){_NUMBERED}|(?:patient|subject)(?:[-_ ]name)?|mrn|pid", re.I)
_ANY = re.compile(
    rf"(?i:id|no\.?|nr\.?|#|index|.*[-_. ]id|.*(?:{_RECORD}){_NUMBERED})|.*[a-z]I[Dd]"
)
_FEW_CODES = 20


def names_patients(sheet: Sheet, column: str) -> bool:
    return bool(_PATIENT.fullmatch(column)) and len(sheet.distinct(column)) > 2


def is_named_like_an_id(sheet: Sheet, column: str) -> bool:
    return bool(_ANY.fullmatch(column)) or names_patients(sheet, column)


def holds_codes(sheet: Sheet, column: str) -> bool:
    """Whether a column like `ward_id` has few values, each shared by many rows."""
    count = len(sheet.distinct(column))
    return column.lower() != "id" and count <= max(_FEW_CODES, len(sheet.cells) / 100) < len(
        sheet.cells
    )

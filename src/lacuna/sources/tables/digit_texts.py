"""Recognises texts that start with digits but are not measurements, such as codes and bands."""

import pandas as pd

FEW_LEVELS = 20
_NUMBER = "[0-9]+(?:[.,][0-9]+)?"
_WORD = "(?: ?[a-z%][a-z%/0-9²]*)?"
_NO_EXPONENT = "(?!e[-+]?[0-9])"
_BAND = (
    rf"^[\[(]?(?P<low>{_NUMBER}){_NO_EXPONENT}(?:"
    rf"{_WORD} ?(?:[-\u2013\u2014]|to|or) ?<?(?P<high>{_NUMBER})[\])]?{_WORD}"
    rf"|{_WORD} ?(?P<open>\++|plus|(?:and|or|&) (?:over|older|more|above|up|higher)){_WORD}"
    rf"|{_WORD} (?:and|or|&) (?:under|younger|less|below|fewer|lower){_WORD})$"
)
_ORDINAL = "[0-9]*(?:1st|2nd|3rd|[0-9]th)(?:[ -].*)?"
_STAGE = "[0-9][abc][0-9]?"
_DECADE = "[0-9]*0['\u2019]?s"
_ADDRESS = (
    r"[0-9].* (?:road|street|avenue|lane|way|drive|close|court|place|terrace|crescent|square"
    r"|boulevard|gardens)\b.*|[0-9]+[a-z]?,? [a-z].* (?:st|rd|ave|ln|dr|blvd)\b.*"
)
_NUMBER_THEN_WORDS = rf"^[0-9]+{_NO_EXPONENT}(?:[-/][0-9]+)?,? ?([^\W\d].*)$"
# Enough of them to tell a column in mixed units, which is refused, from one of words.
_UNIT = (
    r"(?:(?:[kdcmnpfu\xb5\u03bc]|mc)?(?:g|l|m|mol|eq|i?u|pa|s)|[cf]|cc|lbs?|oz|st|ft|in|mmhg|bpm"
    r"|(?:sec|min|h|hr|hour|d|day|w|wk|week|mo|month|y|yr|year|unit|kilo|pound|gram)s?)\b.*"
    r"|[^ ]*[/%\xb0$\u20ac\xa3].*"
)


def are_codes(texts: pd.Series, rows: pd.Series) -> bool:
    """Return whether leading zeros, as in 042, are part of a column's values.

    Args:
        texts: The column's distinct texts.
        rows: The text of each row.
    """
    padded = texts[texts.str.fullmatch(r"0[0-9]+(?:\.[0-9]+)?")]
    if padded.empty:
        return False
    if padded.str.lstrip("0").isin(texts[texts.str.isdigit()]).any():
        return True  # as numbers, two codes would become one
    digits = texts.str.extract(r"^([0-9]{1,15})(?:\.[0-9]+)?$", expand=False)
    if digits.notna().all() and digits.str.len().nunique() == 1:
        numbers = digits.astype("int64")
        if numbers.nunique() >= (numbers.max() - numbers.min()) / 3:
            return False  # a scale in a field of fixed width, such as ages from 018 to 102
    return len(texts) <= FEW_LEVELS or rows.isin(padded).sum() > max(1, len(rows) / 50)


def are_bands(texts: pd.Series) -> bool:
    """Return whether lower-case texts are mainly bands or stages, such as 40-49, 80+ or 3a."""
    limits = texts.str.extract(_BAND)
    bands = limits["low"].notna() | texts.str.fullmatch(f"{_ORDINAL}|{_STAGE}")
    decades = texts.str.fullmatch(_DECADE)
    if not (texts.str.fullmatch(f"{_NUMBER}s") & ~decades).any():  # or they are seconds
        bands |= decades
    if bands.mean() > 0.5 or not bands.any() or len(texts) > FEW_LEVELS:
        return bands.mean() > 0.5
    # 0, 1, 2 and 3+ are bands, but 2-3 among the scores from 0 to 10 is one odd cell.
    low, high = (_as_numbers(limits[side]) for side in ("low", "high"))
    high = high.mask(limits["open"].notna(), float("inf"))
    return not any(((low <= number) & (number <= high)).any() for number in _as_numbers(texts))


def are_words(texts: pd.Series) -> bool:
    """Return whether lower-case texts have words after their numbers, and not units."""
    if texts.str.fullmatch(_ADDRESS).mean() > 0.5:
        return True
    tails = texts.str.extract(_NUMBER_THEN_WORDS, expand=False).dropna()
    if len(tails) <= len(texts) / 2 or tails.str.fullmatch(_UNIT).mean() > 0.5:
        return False
    # Many numbers with the same few remarks, as in 140 high, are measurements.
    return tails.nunique() > (1 if len(texts) <= FEW_LEVELS else FEW_LEVELS / 4)


def _as_numbers(texts: pd.Series) -> pd.Series:
    return pd.to_numeric(texts.str.replace(",", "."), errors="coerce")

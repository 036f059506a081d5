"""Wording that the report and the terminal share."""


def capitalised(text: str) -> str:
    """Return the text with a capital first letter. Unlike `str.capitalize`, it keeps "ICU"."""
    return text[:1].upper() + text[1:]


def aim_in_words(aim: str) -> str:
    """Return a threshold's stored aim, such as "sensitivity_0.85", as "85% sensitivity"."""
    measure, _, level = aim.rpartition("_")
    return f"{float(level):.0%} {measure}"

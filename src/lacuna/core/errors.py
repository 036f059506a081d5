"""The error that users are meant to read."""

from collections.abc import Sequence


class LacunaError(ValueError):
    """Input or a setting that cannot work. The message is one line and names the cause."""


class ChoiceError(LacunaError):
    """A refusal that offers other `choices`, such as `model=linear`, after its `cause`."""

    def __init__(self, cause: str, choices: Sequence[str] = ()) -> None:
        super().__init__(f"{cause}; use {' or '.join(choices)}" if choices else cause)
        self.cause, self.choices = cause, choices


class MismatchError(ChoiceError):
    """Parts that do not fit together, where another choice in the config's `group` would."""

    def __init__(self, message: str, group: str = "", choices: Sequence[str] = ()) -> None:
        super().__init__(message, choices)
        self.group = group


class StoreError(LacunaError, OSError):
    """A store or folder cannot be used just now, which says nothing about a job's settings."""

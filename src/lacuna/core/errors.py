"""The errors whose messages are written for users, and are shown without a traceback."""

from collections.abc import Sequence


class LacunaError(ValueError):
    """Input or a setting that cannot work. The message is one line and names the cause."""


class ChoiceError(LacunaError):
    """A refusal that offers other `choices`, such as `model=linear`, after its `cause`."""

    def __init__(self, cause: str, choices: Sequence[str] = ()) -> None:
        super().__init__(f"{cause}; use {' or '.join(choices)}" if choices else cause)
        self.cause, self.choices = cause, choices


class MismatchError(ChoiceError):
    """Two chosen parts do not fit together, such as a classifier and a numeric outcome.

    Args:
        message: What does not fit.
        group: The config group, such as "model", in which another choice would work.
        choices: Overrides that would work, if they are already known.
    """

    def __init__(self, message: str, group: str = "", choices: Sequence[str] = ()) -> None:
        super().__init__(message, choices)
        self.group = group


class StoreError(LacunaError, OSError):
    """An MLflow store or a folder cannot be used just now. The job's settings are not at fault."""

"""The errors whose messages are written for users, and are shown without a traceback."""


class LacunaError(ValueError):
    """Input or a setting that cannot work. The message is one line and names the cause."""


class MismatchError(LacunaError):
    """Two chosen parts do not fit together, such as a classifier and a numeric outcome.

    Args:
        message: What does not fit.
        group: The config group, such as "model", in which another choice would work.
    """

    def __init__(self, message: str, group: str = "") -> None:
        super().__init__(message)
        self.group = group


class StoreError(LacunaError, OSError):
    """An MLflow store or a folder cannot be used just now. The job's settings are not at fault."""

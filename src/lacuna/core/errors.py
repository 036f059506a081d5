"""The error that users are meant to read."""


class LacunaError(ValueError):
    """Input or a setting that cannot work. The message is one line and names the cause."""


class MismatchError(LacunaError):
    """Parts that do not fit together, where another choice in the config's `group` would."""

    def __init__(self, message: str, group: str = "") -> None:
        super().__init__(message)
        self.group = group


class StoreError(LacunaError, OSError):
    """A store or folder cannot be used just now, which says nothing about a job's settings."""

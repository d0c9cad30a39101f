"""Errors that the command line shows as one line, without a traceback."""


class UserError(Exception):
    """The user can put this fault right. The message names the file, the cause and the remedy."""

    exit_status = 1


class UsageError(UserError):
    """An option or a setting is wrong."""

    exit_status = 2


class Interrupted(UserError):
    """A signal stopped the work."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.exit_status = 128 + signal_number


def require(condition: object, message: str) -> None:
    """Refuse a setting unless the condition holds."""
    if not condition:
        raise UsageError(message)


class AudioError(UserError):
    """A file or an array cannot be used. `code` is the `status` that JSON output gives for it."""

    def __init__(self, message: str, code: str = "unreadable") -> None:
        super().__init__(message)
        self.code = code

"""How the plugin tells a user about their input."""

import sys

from .addresses import hide_secrets


class UserError(ValueError):
    """A mistake in the user's files or settings. The message is one line that names the cause."""


class DamagedFrameError(UserError):
    """A frame is missing or cannot be decoded. Training skips it; everything else stops."""


def note(message: str) -> None:
    """Report something that the user should know and that does not stop the work."""
    print(f"note: {hide_secrets(message)}", file=sys.stderr)


def report_error(error: Exception) -> None:
    print(f"mmvid: error: {hide_secrets(one_line(error))}", file=sys.stderr)


def one_line(error: Exception) -> str:
    """The error's message as a single line, for a user to read."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    # A data-loader worker's error arrives with its traceback in front of the message.
    message = str(error).rpartition(f"{type(error).__name__}: ")[2]
    return " ".join(message.splitlines())

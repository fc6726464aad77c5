"""Errors that a user can correct. Each message is one line that names the cause and the remedy."""

from vtg.common.text import sanitize_text


class InputError(ValueError):
    """An input to vtg cannot be used."""

    def __str__(self) -> str:
        return sanitize_text(super().__str__())  # a file name can contain line breaks and terminal escape codes


class VideoError(InputError):
    """A video cannot be read, or exceeds a limit."""


class QueryError(InputError):
    """A query is empty or too long."""


class ModelError(InputError):
    """A backbone, checkpoint or device is missing or is incompatible."""


class DataError(InputError):
    """A label, prediction, feature or study file is malformed."""


class StorageError(InputError):
    """A file cannot be written."""


def summarize_error(error: BaseException) -> str:
    """Return the first line of another library's `error`, truncated for use in an `InputError` message."""
    return f"{type(error).__name__}: {error}".partition("\n")[0].strip(" .:")[:160]

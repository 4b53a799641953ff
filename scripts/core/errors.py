"""The errors that mastiseg raises on purpose. Their messages are written for the user."""

from collections.abc import Iterator
from contextlib import contextmanager


class MastisegError(Exception):
    """Something that the user can put right; the message says what."""


class InputError(MastisegError):
    """A file cannot be read, or does not hold what it should."""

    source: object = None


class NoJawsError(InputError):
    """A scan was read, but it does not show the muscles of mastication."""


class SettingError(MastisegError):
    """An option or a config value is not allowed."""


class WeightsError(MastisegError):
    """A weights file is missing, damaged or made for another network."""


class OutputError(MastisegError):
    """A result cannot be written without losing something."""


def listing(faults: list[str], total: int, verdict: str) -> str:
    """One message for all the cases that went wrong, a line each."""
    return "\n  ".join([f"{len(faults)} of {total} cases {verdict}:", *faults])


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put a file's name before the message of an InputError, unless one is there already."""
    try:
        yield
    except InputError as error:
        if error.source is None:
            error.source, error.args = source, (f"{source}: {error}",)
        raise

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


@contextmanager
def reading(source: object) -> Iterator[None]:
    """As ``naming``, and what the system refuses while a file is read becomes an InputError too."""
    with naming(source):
        try:
            yield
        except MemoryError as error:
            raise InputError("there is not enough memory to read it") from error
        except OSError as error:  # Its own message would name the file, and a slice may be named after its patient.
            raise InputError(f"it cannot be read ({error.strerror or 'it is damaged'})") from error


def root_cause(error: BaseException) -> BaseException:
    """The error of ours under MONAI's wrappers or, if there is none, the innermost one."""
    while error.__cause__ is not None and not isinstance(error, MastisegError):
        error = error.__cause__
    return error


@contextmanager
def blaming(setting: str) -> Iterator[None]:
    """Name a part of a config as the cause of any error in a block that is not one of ours."""
    try:
        yield
    except Exception as error:
        cause = root_cause(error)
        if isinstance(cause, MastisegError):
            raise cause from None
        raise SettingError(f"the config's {setting} failed: {type(cause).__name__}: {cause}") from error

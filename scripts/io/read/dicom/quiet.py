"""Silencing pydicom, whose warnings about odd values quote them, names and IDs included."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import pydicom

_lock = threading.Lock()
_undo = ExitStack()
_users = 0


@contextmanager
def quiet() -> Iterator[None]:
    """The settings are the whole process's, so the first thread in changes them, and the last one out restores them."""
    global _users
    with _lock:
        if not _users:
            logger = pydicom.config.logger
            _undo.callback(setattr, logger, "disabled", logger.disabled)
            _undo.enter_context(warnings.catch_warnings(action="ignore"))
            logger.disabled = True
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _undo.close()

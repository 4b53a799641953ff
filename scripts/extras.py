"""Importing a library that only an optional extra installs."""

import importlib
from typing import Any

from .errors import MastisegError


def require(module: str, extra: str, *, attribute: str = "__name__") -> Any:
    """The module, which must have this attribute; otherwise an error with the command that installs it."""
    try:
        imported = importlib.import_module(module)
        getattr(imported, attribute)
    except (ImportError, AttributeError) as error:
        raise MastisegError(
            f'this needs the {extra} extra; in mastiseg\'s folder, run: pip install ".[{extra}]"'
        ) from error
    return imported

"""Importing a library that only an optional extra installs."""

import importlib
from typing import Any

from .errors import MastisegError


def require(module: str, extra: str, package: str, *, attribute: str = "__name__") -> Any:
    """The module, which must have this attribute; otherwise an error with the command that installs it."""
    try:
        imported = importlib.import_module(module)
        getattr(imported, attribute)
    except (ImportError, AttributeError) as error:
        raise MastisegError(f"this needs mastiseg's {extra} extra; run: pip install {package}") from error
    return imported

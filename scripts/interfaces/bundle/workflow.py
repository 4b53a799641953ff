"""Running the bundle's configs from the installed package, wherever the working folder is."""

import json
from collections.abc import Sequence
from typing import Any

from monai.bundle import ConfigParser

from ...core.errors import MastisegError
from ...core.files import CONFIGS

_PACKAGE = __name__.partition(".")[0]


def parse_config(names: Sequence[str], overrides: dict[str, Any]) -> ConfigParser:
    """A config with its overlays and overrides. Its ``scripts.`` targets are read as this package's."""
    parser = ConfigParser({})
    for name in names:
        parser.update(json.loads((CONFIGS / name).read_text("utf-8").replace('"scripts.', f'"{_PACKAGE}.')))
    parser.update(overrides)
    return parser


def run_config(names: Sequence[str], overrides: dict[str, Any]) -> None:
    parser = parse_config(names, overrides)
    try:
        parser.get_parsed_content("run")
    except RuntimeError as error:  # MONAI wraps whatever a component raises.
        cause = error.__cause__
        while cause is not None and not isinstance(cause, MastisegError):
            cause = cause.__cause__
        if cause is None:
            raise
        raise cause from None

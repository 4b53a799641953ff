"""Running the bundle's configs from the installed package, wherever the working folder is."""

import json
import re
from collections.abc import Sequence
from typing import Any

from monai.bundle import ConfigParser

from ...core.errors import MastisegError, SettingError, root_cause
from ...core.files import CONFIGS

_PACKAGE = __name__.partition(".")[0]


def parse_config(names: Sequence[str], overrides: dict[str, Any]) -> ConfigParser:
    """A config with its overlays and overrides. Its ``scripts.`` targets are read as this package's."""
    parser = ConfigParser({})
    for name in names:
        parser.update(_in_this_package(json.loads((CONFIGS / name).read_bytes())))
    # A part that the user gives may name the bundle's own classes too.
    parser.update(_in_this_package(overrides))
    return parser


def _in_this_package(node: Any, key: str = "") -> Any:
    if isinstance(node, dict):
        return {name: _in_this_package(child, name) for name, child in node.items()}
    if isinstance(node, list):
        return [_in_this_package(child) for child in node]
    return re.sub(r"^scripts\.", f"{_PACKAGE}.", node) if key.endswith("_target_") else node


def run_config(names: Sequence[str], overrides: dict[str, Any]) -> None:
    parser = parse_config(names, overrides)
    try:
        parser.get_parsed_content("run")
    except RuntimeError as error:  # MONAI wraps whatever a component raises.
        cause = root_cause(error)
        if isinstance(cause, MastisegError):
            raise cause from None
        if str(error).startswith("Failed to instantiate"):
            raise SettingError(f"{str(error).splitlines()[0]}: {cause}") from error
        raise

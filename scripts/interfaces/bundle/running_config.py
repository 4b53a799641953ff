"""What a component can learn of the config that it is part of."""

import inspect
import json
import re
from pathlib import PurePath
from typing import Any

from ...core.errors import SettingError
from ...core.files import CONFIGS
from ...core.options import require_known

_PACKAGE = __name__.partition(".")[0]
_MONAI_IDS = {"_meta_", "initialize", "finalize", "finalize_ops", "tracking_uri", "experiment_name", "run_name"}
_SECTIONS = ("train", "validate")
_PLACES = re.compile(r"@(output_dir|cache_dir|bundle_root|device|torch_device|rank|cases|host_weights)\b")
_UNRESOLVED = object()


def running_parser() -> Any:
    """MONAI hands a component nothing but its own arguments, so the parser is found among the callers."""
    frame = inspect.currentframe()
    while frame and type(frame.f_locals.get("self")).__name__ != "ConfigParser":
        frame = frame.f_back
    if frame is None:
        raise SettingError("this component only works inside a config that MONAI's ConfigParser runs")
    return frame.f_locals["self"]


def require_known_settings(config: str) -> None:
    """Refuse an id of the running config that the named one lacks and nothing refers to, as a mistyped one is."""
    running, shipped = running_parser().config, json.loads((CONFIGS / config).read_bytes())
    referred = set(re.findall(r"\w+", " ".join(re.findall(r"[@%][\w#:]+", repr(running)))))
    require_known(running.keys() - referred - _MONAI_IDS, shipped)
    for section in set(_SECTIONS) & shipped.keys():
        require_known(running[section].keys() - referred, shipped[section], what=f"setting in {section} named")


def resolved_config() -> dict[str, Any]:
    """The running config, which can be run again, with its expressions replaced by their values.

    Those that give no plain value, or that depend on where the run takes place, stay as they are.
    """
    parser = running_parser()

    def leaf(node: Any, place: str) -> Any:
        value = _value_at(parser, place) if str(node).startswith("$") and not _PLACES.search(node) else node
        return _as_json(value) if _is_plain(value) else str(node)

    return {key: _walk(node, key, leaf) for key, node in parser.config.items() if key != "_meta_"}


def resolved_parts(ids: list[str], opaque: list[str]) -> dict[str, Any]:
    """Parts of the running config, with all that they refer to written out, apart from the ids in ``opaque``."""
    parser = running_parser()

    def leaf(node: Any, place: str) -> Any:
        if not str(node).startswith(("$", "@")):
            return _as_json(node) if _is_plain(node) else str(node)
        referred = sorted(set(re.findall(r"@([\w#:]*\w)", node)) - set(opaque))
        if node.startswith("$") and _is_plain(value := _value_at(parser, place)):
            return _as_json(value)
        parts = {each: _walk(parser[each], each, leaf) for each in referred}
        return parts.get(node[1:], node) if node.startswith("@") else {node: parts}

    return {each: _walk(parser[each], each, leaf) for each in ids}


def arguments_of(component: str) -> dict[str, Any]:
    """The keyword arguments that a component of the running config was made with."""
    parser = running_parser()
    node = parser[component]
    if not isinstance(node, dict) or "_target_" not in node:
        raise SettingError(f"{component} must be an object with a _target_ and its arguments")
    return {key: _value_at(parser, f"{component}::{key}") for key in node if not key.startswith("_")}


def _walk(node: Any, place: str, leaf: Any) -> Any:
    if isinstance(node, dict):
        return {key: _walk(child, f"{place}::{key}", leaf) for key, child in node.items()}
    if isinstance(node, list | tuple):
        return [_walk(child, f"{place}::{index}", leaf) for index, child in enumerate(node)]
    if place.endswith("_target_"):  # The same config runs from the wheel and from the bundle.
        return re.sub(rf"^{_PACKAGE}\.", "scripts.", str(node))
    return leaf(node, place)


def _value_at(parser: Any, place: str) -> Any:
    """What an id has resolved to. No component or expression is run for it that has not been run already."""
    resolver, node = parser.ref_resolver, parser.get(place)
    place = resolver.normalize_id(place)
    if place in resolver.resolved_content or str(node).startswith("$"):
        return resolver.resolved_content.get(place, _UNRESOLVED)
    return parser.get_parsed_content(place, lazy=True)


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, str | int | float | PurePath | None)


def _as_json(value: Any) -> Any:
    return json.loads(json.dumps(value, default=str))

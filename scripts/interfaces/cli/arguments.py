"""Parsing a command's words by its function's signature."""

import argparse
import inspect
import json
import re
from collections.abc import Callable
from importlib import import_module
from itertools import takewhile
from typing import Any, NoReturn

from ...core.errors import SettingError
from ...core.options import as_flag, require_known

_OPTION = re.compile(r"--?[A-Za-z][\w#:-]*(?==|$)")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SettingError(re.sub(r"argument (\S+): expected one argument", r"\1 needs a value", message))


class _Switch(argparse.Action):
    """``--name``, with or without true or false. A word of any other kind after it is a positional argument."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        attached = any(word == f"{option_string}={values}" for word in namespace.words)
        stated = values is not None and (attached or values.lower() in ("true", "false"))
        namespace.named[self.dest] = as_flag(self.dest, values) == self.default if stated else self.default
        namespace.positional += [values] if values is not None and not stated else []


class _Value(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        namespace.named[self.dest] = values


def parse(command: Callable[..., None], words: list[str]) -> tuple[list[str], dict[str, Any]]:
    """A command's positional and named arguments, which may come in any order."""
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("rest", nargs=argparse.REMAINDER)
    for spelling in {found[0] for word in words if (found := _OPTION.match(word))}:
        _add_option(parser, spelling, dict(inspect.signature(command).parameters))
    parsed = argparse.Namespace(words=words, positional=[], named={})
    while words:
        parser.parse_args(words, parsed)
        leading = list(takewhile(lambda word: not _OPTION.match(word), parsed.rest))
        parsed.positional += leading
        words = parsed.rest[len(leading) :]
    return parsed.positional, parsed.named


def _add_option(parser: argparse.ArgumentParser, spelling: str, parameters: dict[str, inspect.Parameter]) -> None:
    key = "output" if spelling == "-o" else spelling.lstrip("-").replace("-", "_")
    switches = {name for name, parameter in parameters.items() if parameter.annotation is bool}
    if key in switches or (negated := re.sub("^no_?", "", key)) in switches:
        parser.add_argument(
            spelling, dest=key if key in switches else negated, action=_Switch, nargs="?", default=key in switches
        )
    elif key not in parameters and any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        parser.add_argument(spelling, dest=key, action=_Value, nargs="?", const=True, type=_setting)
    else:
        require_known([key], parameters, what="option")
        parser.add_argument(spelling, dest=key, action=_Value, type=_converter(key, parameters[key].annotation))


def _setting(text: str) -> Any:
    """A config's value, as JSON or as ``monai.bundle run`` would read it."""
    try:
        return json.loads(text)
    except ValueError:
        return import_module("fire.parser").DefaultParseValue(text)


def _converter(key: str, annotation: Any) -> Callable[[str], Any]:
    kind = next((number for number in (int, float) if annotation in (number, number | None)), str)

    def convert(text: str) -> Any:
        try:
            return kind(text)
        except ValueError:
            raise SettingError(f"--{key} must be a {'whole ' * (kind is int)}number, not {text!r}") from None

    return convert

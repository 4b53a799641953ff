"""Dispatching to a command, with fire held to strict rules."""

import inspect
import logging
import re
import sys
from collections.abc import Callable
from typing import Any

import fire
from fire.parser import DefaultParseValue

from ...core.errors import MastisegError, SettingError
from ...core.options import as_flag, require_known
from ...version import __version__
from . import clinic, research

COMMANDS: dict[str, Callable[..., None]] = {
    command.__name__: command
    for command in (
        *(clinic.segment, clinic.demo, clinic.measure, clinic.change, clinic.dose),
        *(research.train, research.evaluate, research.compare, research.study, research.atlas, research.pair),
        *(research.simulate, research.average, research.export, research.bundle, research.label),
    )
}


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    logger = logging.getLogger("mastiseg")
    handler = logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        if arguments == ["--version"]:
            print(f"mastiseg {__version__}")
        elif arguments[:1] == ["help"]:
            print(_help(arguments[-1]))
        elif not arguments or {"-h", "--help"} & set(arguments):
            print(_help(arguments[0] if arguments else ""))
        else:
            _run(arguments[0], arguments[1:])
    except (MastisegError, OSError) as error:
        print(f"mastiseg: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, SettingError) else 1)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        logger.removeHandler(handler)


def _help(name: str) -> str:
    if name in COMMANDS:
        return inspect.getdoc(COMMANDS[name]) or ""
    lines = [f"  {each:<9} {(command.__doc__ or '').splitlines()[0]}" for each, command in COMMANDS.items()]
    head = "Outlines and measures the muscles of mastication on head CT and dental CBCT."
    return "\n".join([head, "", "Usage: mastiseg COMMAND ...", "", *lines, "", "See: mastiseg COMMAND --help"])


def _run(name: str, words: list[str]) -> None:
    """Parse all of the line before any work. Left alone, fire runs a command first and complains after."""
    require_known([name], COMMANDS, what="command")
    command, calls = COMMANDS[name], []
    parameters = inspect.signature(command).parameters

    def record(*positional: Any, **named: Any) -> None:
        calls.append((positional, named))

    fire.Fire(record, [_spelled_out(word, parameters) for word in _joined(words)], f"mastiseg {name}")
    positional, named = calls[0]
    try:
        inspect.signature(command).bind(*positional, **named)
    except TypeError as error:
        usage = next(line for line in _help(name).splitlines() if line.startswith("Usage"))
        raise SettingError(f"{error}\n{usage}") from None
    command(*positional, **{key: _typed(key, value, parameters.get(key)) for key, value in named.items()})


def _joined(words: list[str]) -> list[str]:
    """The words with ``--switch false`` made one, so that ``false`` is not taken for a scan."""
    joined: list[str] = []
    for word in words:
        if word.lower() in ("true", "false") and joined and re.fullmatch(r"--[\w-]+", joined[-1]):
            word = f"{joined.pop()}={word}"
        joined.append(word)
    return joined


def _spelled_out(word: str, parameters: Any) -> str:
    """A word as fire must get it: text quoted, or ``1.10`` would be a number, and a switch with its value."""
    found = re.fullmatch(r"--?([A-Za-z][\w#:-]*)(?:=(.*))?", word, re.DOTALL)
    if not found:
        return repr(word)
    key, value = found[1].replace("-", "_"), found[2]
    key = "output" if key == "o" else key
    switches = {name for name, parameter in parameters.items() if parameter.annotation is bool}
    if value is None and (negated := re.sub("^no_?", "", key)) != key and negated in switches:
        key, value = negated, "false"
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        require_known([key], parameters, what="option")
    value = "true" if value is None and key in switches else value
    return f"--{key}" if value is None else f"--{key}={value!r}"


def _typed(key: str, value: Any, parameter: inspect.Parameter | None) -> Any:
    if parameter is None:  # A setting of a config, which may be a number or a list.
        return DefaultParseValue(value) if isinstance(value, str) else value
    if parameter.annotation is bool:
        return as_flag(key, value)
    if not isinstance(value, str):
        raise SettingError(f"--{key} needs a value")
    for number in (int, float):
        if parameter.annotation in (number, number | None):
            try:
                return number(value)
            except ValueError:
                raise SettingError(f"--{key} must be a {'whole ' * (number is int)}number, not {value!r}") from None
    return value

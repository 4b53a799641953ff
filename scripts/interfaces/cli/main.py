"""Dispatching to a command."""

import inspect
import logging
import sys
from collections.abc import Callable

from ...core.errors import MastisegError, SettingError
from ...core.options import require_known
from ...version import __version__
from . import clinic, follow_up, research, reviewing
from .arguments import parse

COMMANDS: dict[str, Callable[..., None]] = {
    command.__name__: command
    for command in (
        *(clinic.segment, clinic.demo, clinic.measure, reviewing.review, follow_up.change, follow_up.dose),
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
    require_known([name], COMMANDS, what="command")
    command = COMMANDS[name]
    positional, named = parse(command, words)
    try:
        inspect.signature(command).bind(*positional, **named)
    except TypeError as error:
        usage = next(line for line in _help(name).splitlines() if line.startswith("Usage"))
        raise SettingError(f"{error}\n{usage}") from None
    command(*positional, **named)

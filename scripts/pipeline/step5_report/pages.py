"""Filling the HTML templates. Everything put in them is escaped."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ...core.structures import MUSCLES
from ...io.write.to_text import write_text
from ...version import __version__
from .viewer.inlining import inlined

TEMPLATE_FOLDER = Path(__file__).with_name("templates")
TEMPLATES = Environment(
    loader=FileSystemLoader(TEMPLATE_FOLDER),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals.update(version=__version__, inlined=inlined, muscles={muscle.name: muscle for muscle in MUSCLES})
TEMPLATES.filters["as_link"] = lambda name: quote(os.fsencode(name))
TEMPLATES.filters["number"] = lambda value, digits=1: "\N{EN DASH}" if value is None else f"{value:z.{digits}f}"


def write_page(path: Path, template: str, **content: Any) -> None:
    write_text(path, TEMPLATES.get_template(template).render(**content))

"""Filling the HTML templates. Everything put in them is escaped."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from ...core.segmentation import Segmentation
from ...core.structures import MUSCLES, Muscle
from ...io.write.to_text import write_text
from ...version import __version__
from ..step1_locate.pose import upright_axes
from ..step4_measure.measurements import Measurement
from ..step4_measure.shape import Shape
from .slices import Picture, slice_pictures
from .viewer.inlining import inlined
from .views_3d import surface_pictures

TEMPLATE_FOLDER = Path(__file__).with_name("templates")


def _with_links(sentence: str) -> Markup:
    """A sentence in which each muscle's name leads to it in the viewer."""
    html = escape(sentence[:1].upper() + sentence[1:])
    for muscle in MUSCLES:
        link = Markup('<button class="link" data-muscle="{}">{}</button>').format(muscle.value, muscle.title)
        html = html.replace(muscle.title, link)
    return html


TEMPLATES = Environment(
    loader=FileSystemLoader(TEMPLATE_FOLDER),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals.update(version=__version__, inlined=inlined, muscles={muscle.name: muscle for muscle in MUSCLES})
TEMPLATES.filters["as_link"] = lambda name: quote(os.fsencode(name))
TEMPLATES.filters["with_links"] = _with_links
TEMPLATES.filters["number"] = lambda value, digits=1: "\N{EN DASH}" if value is None else f"{value:z.{digits}f}"


def write_page(path: Path, template: str, **content: Any) -> None:
    write_text(path, TEMPLATES.get_template(template).render(**content))


def case_pictures(result: Segmentation, shapes: dict[Muscle, Shape]) -> tuple[list[Picture], list[Picture]]:
    """The slices and the 3D views of a case."""
    axes = upright_axes(result.scan.canonical().grid, result.to_head)
    return slice_pictures(result.scan, list(shapes.values()), axes), surface_pictures(list(shapes.values()), axes)


def write_report(
    path: Path,
    case: str,
    result: Segmentation,
    pictures: tuple[list[Picture], list[Picture]],
    measurements: list[Measurement],
    *,
    shipped_model: bool,
    dose: dict[str, Any] | None = None,
) -> None:
    """A case's page. ``dose`` is what ``dose_section`` gives."""
    write_page(
        path,
        "report.html",
        case=case,
        result=result,
        slices=pictures[0],
        views=pictures[1],
        rows=measurements,
        shipped_model=shipped_model,
        dose=dose,
    )

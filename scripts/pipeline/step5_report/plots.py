"""Saving a plot as SVG, for a file and for a page."""

import base64
import io
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...io.write.to_text import write_text


def new_plot(x_label: str, y_label: str, *, width: float = 7.5) -> Axes:
    axes = Figure(figsize=(width, 3.8), layout="constrained").add_subplot(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="0.9")
    axes.set_axisbelow(True)
    return axes


def plain(text: str) -> str:
    """A user's text, kept from being read as mathematics."""
    return text.replace("$", r"\$")


def save_plot(axes: Axes, path: Path) -> str:
    """Write the SVG file, and return a URL that holds the same picture."""
    stream = io.StringIO()
    axes.figure.savefig(stream, format="svg", metadata={"Date": None})  # type: ignore[union-attr]
    write_text(path, stream.getvalue())
    return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue().encode()).decode()

"""Box plots of several series, by kind of muscle."""

from collections.abc import Collection, Mapping

import numpy as np
from matplotlib.axes import Axes

from ...pipeline.step5_report.plots import new_plot, plain


def box_plot(series: Mapping[str, Mapping[str, Collection[float]]], y_label: str) -> Axes:
    """A colour for each series, and a place for each kind. Infinite values are not drawn."""
    kinds, axes = list(dict.fromkeys(kind for each in series.values() for kind in each)), new_plot("", y_label)
    width = 0.8 / len(series)
    for number, (name, by_kind) in enumerate(series.items()):
        groups = [np.array(list(by_kind.get(kind, ())), float) for kind in kinds]
        axes.boxplot(
            [group[np.isfinite(group)] for group in groups],
            positions=np.arange(len(kinds)) - 0.4 + (number + 0.5) * width,
            widths=0.85 * width,
            patch_artist=True,
            boxprops={"facecolor": f"C{number}"},
            medianprops={"color": "black"},
            label=" " + plain(name),  # A label that starts with an underscore would be left out.
        )
    axes.set_xticks(range(len(kinds)), [kind.replace("_", "\n") for kind in kinds])
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return axes

"""Each muscle's area by height, as an SVG file. A template draws it, since matplotlib takes a second to load."""

import base64
import math
from pathlib import Path

import numpy as np

from ...core.structures import MUSCLES
from ..step4_measure.at_levels import HEIGHT_STEP_MM, AreaProfile
from ..step4_measure.measures import Measures
from .pages import write_page

_PLOT_MM = (150.0, 62.0)
_HEIGHT_TICK_MM = 20
_AREA_TICKS_MM2 = (50, 100, 200, 500, 1000, 5000)
_MAX_TICKS = 8


def write_height_plot(path: Path, measures: Measures) -> str:
    """Write the file, with a dot for each figure at a level, and return a URL that holds the same picture."""
    profiles = {profile.muscle: profile for profile in measures.profiles if profile.heights_mm}
    heights_mm = [height for profile in profiles.values() for height in profile.heights_mm]
    most_mm2 = max(max(profile.areas_mm2) for profile in profiles.values())
    area_tick = next((tick for tick in _AREA_TICKS_MM2 if most_mm2 <= _MAX_TICKS * tick), _AREA_TICKS_MM2[-1])
    area_ticks = _ticks(0, most_mm2, area_tick)
    height_ticks = _ticks(min(*heights_mm, 0), max(*heights_mm, 1), _HEIGHT_TICK_MM)

    def across(height_mm: float) -> float:
        return round(_PLOT_MM[0] * (height_mm - height_ticks[0]) / (height_ticks[-1] - height_ticks[0]), 2)

    def down(area_mm2: float) -> float:
        return round(_PLOT_MM[1] * (1 - area_mm2 / area_ticks[-1]), 2)

    def line(profile: AreaProfile) -> str:
        """It breaks where the scan does not hold the section whole."""
        joined = np.diff(profile.heights_mm, prepend=np.inf) == HEIGHT_STEP_MM
        points = zip(joined, profile.heights_mm, profile.areas_mm2, strict=True)
        return "".join(f"{'L' if on else 'M'}{across(height)},{down(area)}" for on, height, area in points)

    write_page(
        path,
        "height_plot.svg",
        size=_PLOT_MM,
        across={tick: across(tick) for tick in height_ticks},
        down={tick: down(tick) for tick in area_ticks},
        lines=[(muscle, line(profiles[muscle.name])) for muscle in MUSCLES if muscle.name in profiles],
        dots=[
            (row.muscle, across(row.height_mm), down(row.area_mm2))
            for row in measures.levels
            if row.area_mm2 is not None and row.height_mm is not None
        ],
    )
    return "data:image/svg+xml;base64," + base64.b64encode(path.read_bytes()).decode()


def _ticks(low: float, high: float, step: int) -> range:
    return range(math.floor(low / step) * step, math.ceil(high / step) * step + 1, step)

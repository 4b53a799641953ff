"""All that is measured of one scan, and the tables that are made of it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from ...core.levels import BELOW_ARCH, LEVELS, ORBITAL_ROOF, Level
from ...core.segmentation import Segmentation
from ...core.structures import Muscle
from .at_levels import AreaProfile, LevelMeasurement, area_profile, measure_levels
from .cut_edges import cut_edges
from .measurements import Measurement, measure_muscles
from .shape import Shape

_SARCOPENIA = (
    ("masseter", BELOW_ARCH, ("area_mm2", "mean_density_hu")),
    ("temporalis", ORBITAL_ROOF, ("thickness_mm", "area_mm2", "mean_density_hu")),
)
"""The muscles, levels and measures that are published for sarcopenia."""


@dataclass(frozen=True)
class Measures:
    muscles: tuple[Measurement, ...] = ()
    levels: tuple[LevelMeasurement, ...] = ()
    profiles: tuple[AreaProfile, ...] = ()

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, facts: Mapping[str, Any]) -> "Measures":
        return cls(
            tuple(Measurement(**row) for row in facts["muscles"]),
            tuple(LevelMeasurement(**row) for row in facts["levels"]),
            tuple(AreaProfile(p["muscle"], tuple(p["heights_mm"]), tuple(p["areas_mm2"])) for p in facts["profiles"]),
        )

    def area_rows(self) -> list[dict[str, Any]]:
        """The rows of area_by_height.csv."""
        return [
            {"muscle": profile.muscle, "height_mm": height_mm, "area_mm2": area_mm2}
            for profile in self.profiles
            for height_mm, area_mm2 in zip(profile.heights_mm, profile.areas_mm2, strict=True)
        ]

    def sarcopenia_row(self) -> dict[str, Any]:
        """The row of sarcopenia.csv: each measure as the mean of both sides, if both have it, and for each side."""
        rows = {(row.muscle, row.level): row for row in self.levels}
        means: dict[str, float | None] = {}
        sides: dict[str, float | None] = {}
        reasons = []
        for kind, level, measures in _SARCOPENIA:
            both = {side: rows.get((f"{kind}_{side}", level.name)) for side in ("right", "left")}
            reasons += [f"{side} {kind}: {row.reason}" for side, row in both.items() if row and row.reason]
            for measure in measures:
                values = {side: getattr(row, measure, None) for side, row in both.items()}
                known = [value for value in values.values() if value is not None]
                means[f"{kind}_{measure}"] = sum(known) / 2 if len(known) == 2 else None
                sides |= {f"{kind}_{side}_{measure}": value for side, value in values.items()}
        frankfort = next((row.frankfort for row in self.levels if row.frankfort), None)
        return {**means, **sides, "frankfort": frankfort, "reason": "; ".join(reasons)}


def measure_case(result: Segmentation, shapes: dict[Muscle, Shape], levels: Sequence[Level] = LEVELS) -> Measures:
    """``shapes`` is what ``shapes_of`` gives for the result's labels."""
    frankfort = result.landmarks.frankfort if result.landmarks else None
    edges = cut_edges(result, frankfort) if frankfort else {}
    profiles = [area_profile(shapes[m], frankfort, edges.get(m)) for m in result.trusted.boxes] if frankfort else []
    return Measures(
        tuple(measure_muscles(result, shapes)), tuple(measure_levels(result, levels, edges)), tuple(profiles)
    )

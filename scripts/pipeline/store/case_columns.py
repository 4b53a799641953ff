"""The columns of ``cases.csv``: what each means, and where in a record its value is."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...core.structures import MUSCLES, Muscle
from .record import Record
from .record_file import method_sha256

_DIGITS = {"ml": 2, "mm": 1, "mm2": 0, "HU": 1, "degrees": 1, "percent": 1}

_WHOLE = (
    ("volume_ml", "ml", "Volume"),
    ("thickness_mm", "mm", "Greatest thickness of the whole muscle"),
    ("mean_density_hu", "HU", "Mean density"),
)
_ANGLES = (
    ("sagittal_angle_deg", "degrees", "Signed sagittal angle against the Frankfort plane"),
    ("coronal_angle_deg", "degrees", "Signed coronal angle against the Frankfort plane"),
)
_AT_A_LEVEL = (("area_mm2", "mm2", "Area"), ("thickness_mm", "mm", "Thickness"), ("mean_density_hu", "HU", "Density"))
_PUBLISHED_LEVELS = {"masseter": ("below_arch", "above_foramen"), "temporalis": ("orbital_roof",)}


@dataclass(frozen=True)
class Column:
    name: str
    meaning: str
    unit: str = ""
    """A unit, ``number`` or, if empty, text."""
    value: Callable[[Record], Any] = lambda record: None

    def cell(self, record: Record) -> Any:
        value = self.value(record)
        return f"{value:z.{_DIGITS[self.unit]}f}" if value is not None and self.unit in _DIGITS else value


def yes_or_no(flag: bool | None) -> str | None:
    return None if flag is None else "yes" if flag else "no"


def _model(record: Record) -> str | None:
    return record.method.get("weights_sha256", method_sha256(record.method))[:12] if record.method else None


LEADING = (
    Column("status", "done, doubtful (a muscle is doubtful, and no review has decided) or refused (no result)"),
    Column("cause", "Why it is doubtful or refused, or why the last run could not renew it"),
    Column("source", "The scan's file, folder or zip, where it was last seen"),
    Column("same_scan_as", "Other cases whose scans have the very same voxels"),
)
"""These are known of refused cases too."""

_FACTS = (
    Column("series", "The DICOM series that was used", value=lambda record: record.scan.series),
    Column("slice_thickness_mm", "From the DICOM header, in mm", "number", lambda r: r.scan.slice_thickness_mm),
    Column("voxel_size_mm", "The longest side of a voxel, in mm", "number", lambda record: max(record.scan.spacing_mm)),
    Column("kernel", "The reconstruction kernel, from the DICOM header", value=lambda record: record.scan.kernel),
    Column("contrast", "Whether the DICOM header names a contrast agent", value=lambda r: yes_or_no(r.scan.contrast)),
    Column("true_hu", "Whether densities are given", value=lambda record: yes_or_no(record.scan.conventional_ct)),
    Column("version", "The release of mastiseg that made the figures", value=lambda record: record.version),
    Column("model", "The start of the SHA-256 of the weights, or of another method", value=_model),
    Column("corrected", "Whether the user corrected or gave the mask", value=lambda r: yes_or_no(r.corrected)),
    Column(
        "revised_percent",
        "Voxels added to or removed from the model's mask, over the revised volume",
        "percent",
        lambda record: record.outlines.revised_percent.get("all", None if record.corrected else 0.0),
    ),
    Column("review", "accepted or rejected; empty until reviewed", value=lambda record: record.review.outcome),
    Column("review_seconds", "The time spent in review", "number", lambda r: round(r.review.seconds) or None),
    Column("review_note", "The reviewer's note", value=lambda record: record.review.note),
)


def _verdict(muscle: Muscle, record: Record) -> str | None:
    verdict = record.checks.verdicts.get(muscle)
    return verdict.kind if verdict else None


def _measure(muscles: tuple[Muscle, ...], level: str, name: str, record: Record) -> float | None:
    """One muscle's figure, or the mean of both sides' if both have one."""
    names, rows = [muscle.name for muscle in muscles], record.measures.levels if level else record.measures.muscles
    values = [getattr(row, name) for row in rows if row.muscle in names and getattr(row, "level", "") == level]
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if len(known) == len(muscles) else None


def _by_side() -> Iterator[Column]:
    for right in (muscle for muscle in MUSCLES if muscle.side == "right"):
        kind = right.name.removesuffix("_right")
        title, sides = kind.replace("_", " "), {"right": (right,), "left": (right.twin,), "mean": (right, right.twin)}
        whole = [("", each) for each in (*_WHOLE, *(_ANGLES if kind == "masseter" else ()))]
        at_levels = [(level, each) for level in _PUBLISHED_LEVELS.get(kind, ()) for each in _AT_A_LEVEL]
        for level, (name, unit, meaning) in whole + at_levels:
            for side, muscles in sides.items():
                where = f"{title}, {'mean of both sides' if side == 'mean' else side}{f', at {level}' * bool(level)}"
                column = "_".join(filter(None, (kind, side, level, name.removeprefix("mean_"))))
                yield Column(column, f"{meaning}: {where}", unit, partial(_measure, muscles, level, name))
        meaning = f"Right volume less left, over their mean: {title}"
        yield Column(
            f"{kind}_asymmetry_percent", meaning, "percent", partial(_measure, (right,), "", "asymmetry_percent")
        )


RESULTS = (
    *_FACTS,
    *(Column(f"{m.name}_verdict", "measured, cut, absent or doubtful", value=partial(_verdict, m)) for m in MUSCLES),
    *_by_side(),
)

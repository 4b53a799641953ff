"""What the browser is told of a case. ``page/api.js`` describes the same fields."""

from dataclasses import replace
from typing import Any

from ...core.geometry import Box
from ...core.levels import parse_levels
from ...core.segmentation import Checks, Verdict
from ...core.structures import Muscle
from ...pipeline.step4_measure.measures import measure_case
from ...pipeline.step4_measure.shape import shapes_of
from ...pipeline.step5_report.cohort_index import IndexEntry
from ...pipeline.step5_report.viewer.packing import deflated, described_landmarks, described_level
from ...pipeline.step5_report.viewer.view_grid import labels_on
from ...pipeline.store.record import REJECTED
from ...pipeline.store.rows import overview_of
from .open_cases import shown_name
from .sitting import Sitting

_SIZES = {
    "visible_volume_ml": ("Volume", "{:.2f} ml"),
    "thickness_mm": ("Greatest thickness", "{:.1f} mm"),
    "cross_section_mm2": ("Cross-section", "{:.0f} mm²"),
    "mean_density_hu": ("Density", "{:.0f} HU"),
}


def listed(entry: IndexEntry, *, unsaved: bool) -> dict[str, Any]:
    return {
        "name": shown_name(entry.name),
        "outcome": entry.review,
        "doubts": entry.doubtful_muscles,
        "corrected": entry.corrected,
        "unsaved": unsaved,
    }


def state_of(sitting: Sitting) -> dict[str, Any]:
    record, unsaved, mask = sitting.record, sitting.unsaved, sitting.mask
    volumes_ml, saved_ml, rulings, edited = mask.volumes_ml, mask.saved.volumes_ml, sitting.rulings, mask.edited
    # A rejection is shown as such, and not as the doubt that it is stored as.
    verdicts = {
        m: record.outlines.checks.verdicts[m] if each.reason == REJECTED else each
        for m, each in record.checks.verdicts.items()
    }
    return {
        "entry": listed(IndexEntry.of(sitting.name, overview_of(record)), unsaved=unsaved.holds_work),
        "stamp": sitting.stamp,
        "view": sitting.view_name,
        "history": _history(sitting),
        "outdated": sitting.outdated,
        "canUndo": bool(unsaved.edits),
        "canRedo": bool(unsaved.undone),
        "canRevert": sitting.saved.model_labels is not None and record.model != record.outlines,
        "remarks": record.checks.remarks,
        "notes": sitting.notes,
        "landmarks": described_landmarks(sitting.landmarks),
        "muscles": {
            muscle.name: {
                "verdict": verdict.kind,
                "reason": verdict.reason,
                "volume": volumes_ml.get(muscle, 0),
                "savedVolume": saved_ml.get(muscle, 0),
                "edited": muscle in edited,
                "ruling": rulings.get(muscle.name),
            }
            for muscle, verdict in verdicts.items()
        },
    }


def patch_of(sitting: Sitting, box: Box) -> dict[str, Any]:
    """The view's labels around a box of the scan."""
    grid, view = sitting.mask.scan.grid, sitting.view.grid
    there = view.box_around(grid.crop(box).corners_mm(grid.spacing_mm))
    labels = labels_on(sitting.mask.values, grid, view.crop(there))
    return {"start": [side.start for side in there], "shape": labels.shape, "labels": deflated(labels)}


def figures_of(sitting: Sitting, muscle: Muscle) -> dict[str, Any]:
    """One muscle's figures as it is drawn now, and as they would be if it were accepted."""
    labels = sitting.mask.labels
    if muscle not in labels.boxes or sitting.rulings.get(muscle.name) == "rejected":
        return {"sizes": [("No figures", "rejected" if muscle in labels.boxes else "not outlined")], "levels": []}
    verdict = sitting.record.outlines.checks.accepted().verdicts.get(muscle)
    checks = Checks({muscle: verdict if verdict and verdict.kind == "cut" else Verdict("measured")})
    labels = replace(labels, known_boxes={muscle: labels.boxes[muscle]})
    result = replace(sitting.saved.result, labels=labels, checks=checks, landmarks=sitting.landmarks)
    levels = parse_levels(list(sitting.record.wanted.levels))
    measures = measure_case(result, shapes_of(labels), levels)
    values = {name: getattr(measures.muscles[0], name) for name in _SIZES}
    return {
        "sizes": [
            (title, form.format(values[key])) for key, (title, form) in _SIZES.items() if values[key] is not None
        ],
        "levels": [
            {
                "title": level.title.capitalize(),
                "text": f"{row.area_mm2:.0f} mm², {row.thickness_mm:.1f} mm",
                "level": described_level(level, muscle, result.landmarks),
            }
            for level, row in zip(levels, measures.levels, strict=True)
            if row.area_mm2 is not None
        ],
    }


def _history(sitting: Sitting) -> str:
    record = sitting.record
    revised = record.outlines.revised_percent.get("all")
    parts = (
        f"revision {record.revision}" if record.revision else "as the model left it" if record.model else "your mask",
        record.review.outcome,
        revised and f"{revised:.1f}% revised",
        sitting.unsaved.holds_work and "unsaved edits",
    )
    return " · ".join(part for part in parts if part)

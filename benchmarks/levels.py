"""The figures in docs/landmarks.md. DATA holds the folders heads, cbct and hard.

python benchmarks/levels.py DATA [--only points,small_fields,areas,slabs,noise]
python benchmarks/levels.py DATA --only folds --runs RUN,RUN,RUN
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import fire
import numpy as np
from scipy.spatial.transform import Rotation

import mastiseg
from mastiseg import MUSCLES, Scan, Segmentation, read_labels, read_scan
from mastiseg.core.geometry import Grid, affine_from, transform
from mastiseg.core.landmark_table import LANDMARK_KINDS, kind_of
from mastiseg.core.landmarks import Landmarks
from mastiseg.core.levels import ABOVE_FORAMEN, BELOW_ARCH, LEVELS, ORBITAL_ROOF, Level
from mastiseg.core.resample import resample
from mastiseg.io.read.landmark_files import read_landmarks
from mastiseg.pipeline.step1_locate.crop import crop_to_jaws
from mastiseg.pipeline.step4_measure.at_levels import LevelMeasurement, measure_levels, section_at
from mastiseg.pipeline.step4_measure.cut_edges import cut_edges
from mastiseg.pipeline.step4_measure.density import whole_density
from timing import table

PUBLISHED = {BELOW_ARCH: MUSCLES[:2], ORBITAL_ROOF: MUSCLES[2:4], ABOVE_FORAMEN: MUSCLES[:2]}
TEST_HEADS = ("chus_082", "cptac_01192")
POINT_COLUMNS = ("Mean, mm", "Worst, mm", "Frankfort, °", "Midsagittal, °", "Missed", "Not in the reference")
segmenter = mastiseg.Segmenter()


def files_of(data: Path, name: str) -> tuple[Path, Path, Path]:
    """A case's scan, labels and landmarks."""
    if "/" in name:
        return data / f"{name}.nii.gz", data / f"{name}_label.nii.gz", data / f"{name}_landmarks.json"
    tag, heads = "Ts" if name in TEST_HEADS else "Tr", data / "heads"
    return heads / f"images{tag}/{name}.nii.gz", heads / f"labels{tag}/{name}.nii.gz", heads / f"landmarks/{name}.json"


@cache
def found(data: Path, name: str) -> Segmentation:
    return segmenter.outline(read_scan(files_of(data, name)[0]))


@cache
def reference(data: Path, name: str) -> Segmentation:
    _, labels, landmarks = files_of(data, name)
    given = segmenter.check_given(found(data, name).scan, read_labels(labels), read_landmarks(landmarks))
    return replace(given, checks=given.checks.accepted())


def distances_mm(ours: Landmarks, theirs: Landmarks) -> dict[str, float]:
    return {
        n: float(np.linalg.norm(at - theirs.points_mm[n])) for n, at in ours.points_mm.items() if n in theirs.points_mm
    }


def degrees(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.degrees(np.arccos(min(one @ other, 1))))


def point_summary(pairs: list[tuple[Landmarks, Landmarks]]) -> list[str | int]:
    errors = [each for pair in pairs for each in distances_mm(*pair).values()]
    angles = [[degrees(a.axes[:, axis], b.axes[:, axis]) for a, b in pairs] for axis in (2, 0)]
    planes = [f"{np.mean(each):.1f}" + f" (worst {max(each):.1f})" * (len(pairs) > 1) for each in angles]
    missed, extra = (sum(len(p[n].points_mm.keys() - p[1 - n].points_mm.keys()) for p in pairs) for n in (1, 0))
    return [f"{np.mean(errors):.2f}", f"{max(errors):.1f}", *planes, missed, extra]


def points(data: Path, cases: tuple[str, ...]) -> None:
    row = table("Scan", *POINT_COLUMNS)
    for name in (*cases, "cbct/dental_surgery", "hard/clipped_defaced"):
        row(
            name, *point_summary([(found(data, name).landmarks, Landmarks.of(read_landmarks(files_of(data, name)[2])))])
        )


def folds(data: Path, runs: tuple[str, ...]) -> None:
    """Each run of the recipe ``landmarks`` on the heads that it held out."""
    pairs = []
    for run in runs:
        model, held = (
            mastiseg.Segmenter(weights=run).model,
            json.loads(Path(run, "config.json").read_text())["hold_out"],
        )
        for scan, _, landmarks in (files_of(data, name) for name in as_list(held)):
            pairs.append((crop_to_jaws(read_scan(scan), model).landmarks, Landmarks.of(read_landmarks(landmarks))))
    table("Held-out heads", *POINT_COLUMNS)(len(pairs), *point_summary(pairs))
    errors = [each for pair in pairs for each in distances_mm(*pair).items()]
    table(*LANDMARK_KINDS)(*(f"{np.mean([mm for n, mm in errors if kind_of(n) == k]):.1f}" for k in LANDMARK_KINDS))


def round_fields(result: Segmentation) -> Iterator[tuple[Scan, dict[str, float]]]:
    """Dental fields cut from a scan, with how far inside each landmark lies."""
    rng = np.random.default_rng(0)
    for diameter, height in [(100, 80), (120, 90), (140, 80), (160, 100)] * 2:
        middle = transform(result.landmarks.from_frame, rng.normal([0, 50, -35], [8, 8, 10]))
        shape = np.array([diameter, diameter, height])
        grid = Grid(
            tuple(shape.tolist()), affine_from(result.landmarks.axes, middle - result.landmarks.axes @ (shape - 1) / 2)
        )
        voxels = resample(
            result.scan.intensities(), result.scan.grid, grid, fill=float(result.scan.intensities().min())
        )
        voxels[np.hypot(*np.indices(grid.shape[:2]) - (diameter - 1) / 2) > diameter / 2] = voxels.min()
        places = {name: (at - middle) @ result.landmarks.axes for name, at in result.landmarks.points_mm.items()}
        yield (
            Scan(voxels, grid),
            {n: min(diameter / 2 - np.hypot(x, y), height / 2 - abs(z)) for n, (x, y, z) in places.items()},
        )


def small_fields(data: Path, cases: tuple[str, ...]) -> None:
    columns = ("Fields", "Points outside", "Of those, given", "Points over 5 mm inside", "Of those, found", "Mean, mm")
    row = table("Cut from", *columns, "Estimated Frankfort, °")
    for name in (*cases, "cbct/dental_surgery"):
        truth, outside, inside, errors, angles, fields = reference(data, name), [], [], [], [], 0
        for scan, depths_mm in round_fields(truth):
            with suppress(mastiseg.NoJawsError):
                ours = crop_to_jaws(scan, segmenter.model).landmarks
                outside += [n in ours.points_mm for n, depth in depths_mm.items() if depth < 0]
                inside += [n in ours.points_mm for n, depth in depths_mm.items() if depth > 5]
                errors += distances_mm(ours, truth.landmarks).values()
                angles += [degrees(ours.axes[:, 2], truth.landmarks.axes[:, 2])] * ours.frankfort.estimated
                fields += 1
        plane = f"{np.mean(angles):.1f} (worst {max(angles):.1f})"
        row(name, fields, len(outside), sum(outside), len(inside), sum(inside), f"{np.mean(errors):.1f}", plane)
    real = found(data, "cbct/small_field").landmarks
    print(f"\nThe real small field shows {', '.join(real.points_mm)}; Frankfort estimated: {real.frankfort.estimated}.")


def published(result: Segmentation, level: Level) -> list[LevelMeasurement]:
    """The right and the left row of the muscle that is published at a level."""
    rows = measure_levels(result, [level], cut_edges(result, result.landmarks.frankfort))
    return [row for row in rows if row.muscle in [muscle.name for muscle in PUBLISHED[level]]]


def level_errors(ours: Segmentation, theirs: Segmentation) -> list[list[float]]:
    """Each side's error in area at each level, in per cent, and then in the temporalis's thickness."""
    rows = {level: zip(published(ours, level), published(theirs, level), strict=True) for level in LEVELS}
    both = {level: [(a, b) for a, b in pairs if a.area_mm2 and b.area_mm2] for level, pairs in rows.items()}
    cells = [[100 * (a.area_mm2 / b.area_mm2 - 1) for a, b in both[level]] for level in LEVELS]
    return [*cells, [a.thickness_mm - b.thickness_mm for a, b in both[ORBITAL_ROOF]]]


def areas(data: Path, cases: tuple[str, ...]) -> None:
    row = table("Right, left", *(f"{level.name}, %" for level in LEVELS), "Temporalis thickness, mm")
    whole, alone = [], []
    for name in (*cases, "cbct/dental_surgery"):
        ours, theirs = found(data, name), reference(data, name)
        whole.append(level_errors(ours, theirs))
        alone.append(level_errors(replace(theirs, landmarks=ours.landmarks), theirs))
        row(name, *(", ".join(f"{value:+.1f}" for value in cell) or "cut" for cell in whole[-1]))
    for title, errors in (("Median size", whole), ("The same, with the reference's outlines", alone)):
        row(title, *(f"{np.median(np.abs(np.concatenate(column))):.1f}" for column in zip(*errors, strict=True)))


def slab(result: Segmentation, level: Level, tilt: float) -> Scan:
    """5 mm slices, tilted against the Frankfort plane, from 10 mm under the middle of a level's sections upwards."""
    axes = result.landmarks.axes @ Rotation.from_euler("x", tilt, degrees=True).as_matrix()
    sections = [section_at(result, muscle, level) for muscle in PUBLISHED[level]]
    middle = np.mean([each.grid.to_patient(np.argwhere(each.share > 0.5)).mean(axis=0) for each in sections], axis=0)
    if level == ORBITAL_ROOF:  # The temporalis is so long that such a slab would cut its section, or miss the roof.
        roofs = [result.landmarks.points_mm[name] for name in ("roof_right", "roof_left")]
        needed = np.vstack([*roofs, *(ring for each in sections for ring in each.outlines_mm)])
        middle += ((needed - middle) @ axes[:, 2]).min() * axes[:, 2]
    fine = Grid((220, 250, 150), affine_from(axes, middle - axes @ [110, 140, 9.5]))
    voxels = (
        resample(result.scan.intensities(), result.scan.grid, fine, fill=-1000).reshape(220, 250, 30, 5).mean(axis=3)
    )
    return Scan(voxels, Grid(voxels.shape, fine.affine @ affine_from(np.diag([1, 1, 5]), [0, 0, 2])))


def slabs(data: Path, cases: tuple[str, ...]) -> None:
    row = table("Right, left", "Tilt, °", *(f"{level.name}, %" for level in LEVELS))
    for name in cases:
        for tilt in (15, -15):
            whole, cells = found(data, name), []
            for level in LEVELS:
                try:
                    rows = zip(
                        published(segmenter.outline(slab(whole, level, tilt)), level),
                        published(whole, level),
                        strict=True,
                    )
                    cells.append(", ".join(a.reason or f"{100 * (a.area_mm2 / b.area_mm2 - 1):+.1f}" for a, b in rows))
                except mastiseg.NoJawsError:
                    cells.append("refused")
            row(name, tilt, *cells)


def noise(data: Path, cases: tuple[str, ...]) -> None:
    row, rng = (
        table("Masseter under 30 HU, %", "Added noise, HU", "Of the voxels", "As reported"),
        np.random.default_rng(0),
    )
    for name in cases:
        result = found(data, name)
        for deviation in (0, 20, 40):
            voxels = result.scan.intensities() + deviation * rng.standard_normal(result.scan.grid.shape, np.float32)
            noisy = replace(result, scan=Scan(voxels, result.scan.grid).marked_conventional(True))
            plain = 100 * np.mean(voxels[result.mask == MUSCLES[0].value] < 30)
            row(name, deviation, f"{plain:.1f}", f"{whole_density(noisy, MUSCLES[0])[1]:.1f}")


def as_list(given: str | tuple | list) -> tuple[str, ...]:
    return tuple(given.split(",") if isinstance(given, str) else given)


PARTS = {part.__name__: part for part in (points, small_fields, areas, slabs, noise)}


def main(data: str, only: tuple = tuple(PARTS), cases: tuple = TEST_HEADS, runs: tuple = ()) -> None:
    for name in as_list(only):
        folds(Path(data), as_list(runs)) if name == "folds" else PARTS[name](Path(data), as_list(cases))


if __name__ == "__main__":
    fire.Fire(main)

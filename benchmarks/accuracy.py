"""The figures in docs/accuracy.md. DATA holds the folders heads, cbct and coarse.

python benchmarks/accuracy.py DATA [--work DIR] [--only ct,simulated,real_cbct,poses,coarse,pair,change]
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import fire
import numpy as np
from scipy.ndimage import distance_transform_edt, gaussian_filter, map_coordinates
from scipy.spatial.transform import Rotation

import mastiseg
from mastiseg import MUSCLES, Scan, read_labels, read_scan
from mastiseg.analyses.change.comparison import compare_scans
from mastiseg.analyses.evaluate.metrics import compare_masks
from mastiseg.analyses.pair.pairing import register_pair
from mastiseg.core.geometry import Grid, affine_from, transform
from mastiseg.core.label_map import LabelMap
from mastiseg.core.resample import resample
from mastiseg.core.structures import KINDS
from mastiseg.io.read.labels import on_grid
from mastiseg.io.write.to_nifti import write_mask, write_scan
from mastiseg.pipeline.step1_locate.pose import centroids_mm, head_pose
from mastiseg.training.simulate.cbct import simulate_cbct
from timing import table

COLUMNS = ("Mean Dice", *(kind.replace("_", " ").capitalize() for kind in KINDS), "HD95, mm")
SEEDS = (0, 1)
segmenter = mastiseg.Segmenter()


def test_heads(data: Path) -> dict[str, tuple[Scan, LabelMap]]:
    paths = sorted(data.glob("heads/imagesTs/*"))
    return {p.name[:-7]: (read_scan(p), read_labels(data / "heads/labelsTs" / p.name)) for p in paths}


def simulated_cbct(work: Path, name: str, head: tuple[Scan, LabelMap], seed: int) -> tuple[Scan, LabelMap, np.ndarray]:
    """A 0.3 mm scan of 16 x 13 cm, its labels and the matrix from the CT; made on first use."""
    image, label, matrix = (work / f"{name}_{seed}{end}" for end in (".nii", "_label.nii.gz", ".txt"))
    if not matrix.exists():
        cbct = simulate_cbct(*head, seed=seed, voxel_mm=0.3, field_mm=(160, 130))
        write_scan(image, cbct.scan)
        write_mask(label, cbct.labels.values, cbct.scan)
        np.savetxt(matrix, cbct.from_ct)
    return read_scan(image), read_labels(label), np.loadtxt(matrix)


def summary(pairs: list[tuple[LabelMap, LabelMap]]) -> list[str]:
    metrics = [each for pair in pairs for each in compare_masks(*pair)]
    means = [np.mean([each.dice for each in metrics if each.muscle.startswith(kind)]) for kind in ("", *KINDS)]
    return [*(f"{mean:.3f}" for mean in means), f"{np.mean([each.hd95_mm for each in metrics]):.2f}"]


def motion(grid: Grid, degrees: tuple, shift_mm: tuple = (0, 0, 0)) -> np.ndarray:
    rotation, centre = Rotation.from_rotvec(degrees, degrees=True).as_matrix(), grid.corners_mm().mean(axis=0)
    return affine_from(rotation, centre - rotation @ centre + shift_mm)


def ct(data: Path, work: Path) -> None:
    row, heads = table("Test CTs", *COLUMNS), test_heads(data)
    for name, (scan, labels) in heads.items():
        row(name, *summary([(segmenter(scan).labels, labels)]))
    for augment in ("none", "mirror", "full"):
        model = mastiseg.Segmenter(augment=augment)
        row(f"Both, --augment {augment}", *summary([(model(scan).labels, labels) for scan, labels in heads.values()]))


def simulated(data: Path, work: Path) -> None:
    row = table("Simulated CBCT", *COLUMNS, "Masseter volume against the CT's, %")
    for name, head in test_heads(data).items():
        from_ct = segmenter(head[0]).labels
        for seed in SEEDS:
            scan, labels, matrix = simulated_cbct(work, name, head, seed)
            found = segmenter(scan).labels
            in_field = on_grid(LabelMap(from_ct.values, from_ct.grid.moved(matrix)), scan.grid)
            volumes = [f"{100 * (found.volumes_ml[m] / in_field.volumes_ml[m] - 1):+.1f}" for m in MUSCLES[:2]]
            row(f"{name}, seed {seed}", *summary([(found, labels)]), ", ".join(volumes))


def real_cbct(data: Path, work: Path) -> None:
    scan, row = read_scan(data / "cbct/dental_surgery.nii.gz"), table("Real CBCT", *COLUMNS)
    found = segmenter(scan).labels
    row("Against its labels", *summary([(found, read_labels(data / "cbct/dental_surgery_label.nii.gz"))]))
    for gain, offset in ((2.6, -1000), (0.5, 3000)):
        other = replace(scan, voxels=(scan.intensities() * gain + offset).round().astype(np.int16))
        row(f"Gain {gain}, offset {offset}, against as stored", *summary([(segmenter(other).labels, found)]))


def hard(data: Path, work: Path) -> None:
    row = table("Real scan", "Mean Dice", *(muscle.title.capitalize() for muscle in MUSCLES))
    for name in ("hard/clipped_defaced", "cbct/small_field", "cbct/dental_surgery"):
        result, labelled = segmenter.outline(read_scan(data / f"{name}.nii.gz")), data / f"{name}_label.nii.gz"
        dice = summary([(result.labels, read_labels(labelled))])[0] if labelled.exists() else ""
        row(name, dice, *(verdict.kind for verdict in result.verdicts.values()))


def repeat(data: Path, work: Path) -> None:
    row, rng = table("SD of volume, %", *(muscle.title.capitalize() for muscle in MUSCLES)), np.random.default_rng(0)
    for name, (scan, _) in test_heads(data).items():
        volumes_ml = []
        for _ in range(6):
            grid = scan.grid.moved(motion(scan.grid, tuple(rng.normal(0, 5, 3)), tuple(rng.normal(0, 3, 3))))
            moved = Scan(resample(scan.voxels, grid, scan.grid, fill=-1000, average=False), scan.grid)
            volumes_ml.append(list(segmenter(moved).labels.volumes_ml.values()))
        row(name, *(f"{each:.1f}" for each in 100 * np.std(volumes_ml, axis=0, ddof=1) / np.mean(volumes_ml, axis=0)))


def poses(data: Path, work: Path) -> None:
    row = table("Test CTs", "Scans", "Masseter Dice", "Passed checks", "Swapped sides", "Invented muscles")
    cases: dict[str, list[tuple[Scan, LabelMap]]] = {"Rotated 25°": [], "Half a masseter": [], "One side": []}
    for scan, labels in test_heads(data).values():
        for degrees in (*np.eye(3) * 25, *np.eye(3) * -25):
            grid = scan.grid.moved(motion(scan.grid, degrees))
            rotated = Scan(resample(scan.voxels, grid, scan.grid, fill=-1000, average=False), scan.grid)
            cases["Rotated 25°"].append((rotated, on_grid(LabelMap(labels.values, grid), scan.grid)))
        x, y, z = scan.grid.to_index([centroids_mm(labels)[m] for m in MUSCLES[:2]]).mean(axis=0).astype(int)
        cuts = {
            "Half a masseter": (np.s_[:, :, :z], np.s_[:, :, z:], np.s_[:, :y, :]),
            "One side": (np.s_[:x, :, :], np.s_[x:, :, :]),
        }
        for name, boxes in cuts.items():
            cases[name] += [(scan.crop(box), LabelMap(labels.values[box], scan.grid.crop(box))) for box in boxes]
    for name, pairs in cases.items():
        results = []
        for scan, labels in pairs:
            with suppress(mastiseg.NoJawsError):
                results.append((segmenter.outline(scan), labels))
        metrics = [each for result, labels in results for each in compare_masks(result.labels, labels)]
        swapped = sum((r.mask[t.values == m.value] == m.twin.value).any() for r, t in results for m in MUSCLES)
        dice = float(np.mean([each.dice for each in metrics if each.muscle.startswith("masseter")]))
        invented = [f"{each.volume_ml:.2f} ml" for each in metrics if each.status == "extra"]
        row(
            name,
            len(pairs),
            dice,
            sum(result.checks.passed for result, _ in results),
            swapped,
            ", ".join(invented) or 0,
        )


def coarse(data: Path, work: Path) -> None:
    results = [segmenter.outline(read_scan(p)) for p in sorted(data.glob("coarse/*")) if int(p.name[8:-7]) % 3 == 0]
    good = sum(result.checks.passed and len(result.labels.boxes) == 8 for result in results)
    measured = sum(len(result.volumes_ml) for result in results)
    print(f"\n{good} of {len(results)} coarse test scans get eight muscles and pass; {measured} muscles are measured.")


def pair(data: Path, work: Path) -> None:
    row = table("CT", "Simulated CBCT of", "Rotation, °", "Shift, mm", "Correlation", "Worst masseter error, mm")
    heads = test_heads(data)
    motions = (((25, 0, 0), (100, 0, 0)), ((-10, 15, 17), (-50, 50, -70)))
    for name, (scan, labels) in heads.items():
        masseters = labels.grid.to_patient(np.argwhere(np.isin(labels.values, (1, 2))))
        for other, head in heads.items():
            for seed, (degrees, shift_mm) in zip(SEEDS, motions, strict=True):
                cbct, _, from_ct = simulated_cbct(work, other, head, seed)
                matrix = motion(cbct.grid, degrees, shift_mm)
                try:
                    fit = register_pair(scan, replace(cbct, grid=cbct.grid.moved(matrix))).fit
                    errors = np.linalg.norm(transform(fit.matrix @ matrix @ from_ct, masseters) - masseters, axis=1)
                    outcome = (fit.correlation, errors.max())
                except mastiseg.InputError as error:
                    outcome = ("refused", str(error).partition(";")[0])
                row(name, other, np.linalg.norm(degrees).round(), np.linalg.norm(shift_mm).round(), *outcome)


def later_scan(scan: Scan, labels: LabelMap, *, shrink: float, jaw_mm: float, seed: int) -> tuple[Scan, float]:
    """The head in another pose with fresh noise, and the true change of its right masseter in per cent.

    The masseter's free surface is drawn in towards the bone, and the lower face is moved back.
    """
    grid = Grid.around(labels.grid.to_patient(np.argwhere(labels.values)), np.eye(4))
    grid = Grid.around(grid.corners_mm(45), np.eye(4))
    masseter = resample(labels.values == 1, labels.grid, grid)
    near = tuple(slice(max(i.min() - 20, 0), i.max() + 20) for i in np.nonzero(masseter > 0.5))
    sideways = np.zeros(grid.shape, np.float32)
    fading = gaussian_filter(np.clip(1 - distance_transform_edt(masseter[near] < 0.5) / 12, 0, 1), 2)
    sideways[near] = gaussian_filter(masseter[near].cumsum(axis=0), (0.5, 2, 2)) * fading * shrink / (1 - shrink)
    indices = np.indices(grid.shape, np.float32)
    height = transform(head_pose(centroids_mm(labels)) @ grid.affine, np.moveaxis(indices, 0, -1))[..., 2]
    backwards = jaw_mm * np.clip((0 - height) / 25, 0, 1)

    rng = np.random.default_rng(seed)
    posed = scan.grid.moved(motion(grid, rng.normal(0, 6, 3), rng.normal(0, 5, 3)))
    at = np.moveaxis(grid.to_index(posed.to_patient(np.moveaxis(np.indices(posed.shape), 0, -1))), -1, 0)
    at[:2] += [map_coordinates(steps, at, order=1, mode="nearest") for steps in (sideways, backwards)]
    source = np.moveaxis(scan.grid.to_index(grid.to_patient(np.moveaxis(at, 0, -1))), -1, 0)
    voxels = map_coordinates(scan.intensities(), source, order=3, cval=-1000) + rng.normal(0, 10, posed.shape)
    after = map_coordinates(masseter, indices + np.stack([sideways, backwards, 0 * sideways]), order=1)
    return Scan(voxels.astype(np.int16), scan.grid), 100 * (after.sum() / masseter.sum() - 1)


def change(data: Path, work: Path) -> None:
    row = table(
        "Test CT", "Jaw moved, mm", "True change of the right masseter, %", "Found", "Left masseter", "Largest other"
    )
    model = mastiseg.Segmenter(augment="full")
    for name, (scan, labels) in test_heads(data).items():
        for seed, (shrink, jaw_mm) in enumerate(((0, 0), (0.112, 4))):
            after, truth = later_scan(scan, labels, shrink=shrink, jaw_mm=jaw_mm, seed=seed)
            found = [each.volume_change_percent for each in compare_scans(model(scan), model(after)).changes]
            row(name, jaw_mm, *(f"{value:+.1f}" for value in (truth, *found[:2], max(found[2:], key=abs))))


PARTS = {part.__name__: part for part in (ct, simulated, real_cbct, hard, repeat, poses, coarse, pair, change)}


def main(data: str, work: str = "output/accuracy", only: tuple = tuple(PARTS)) -> None:
    for name in only.split(",") if isinstance(only, str) else only:
        PARTS[name](Path(data), Path(work))


if __name__ == "__main__":
    fire.Fire(main)

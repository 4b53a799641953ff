"""The measurement noise that ``mastiseg change`` gives beside each figure. Run it again for new weights.

python benchmarks/noise.py DATA [--work DIR] [--write]

Training heads with thin slices are scanned anew in simulation, and each limit is 1.96 times the root mean square of the
differences between two scans of one head. With --write the limits go into the package. The test heads only check them.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, product
from pathlib import Path

import fire
import numpy as np
from scipy.spatial.transform import Rotation

from mastiseg import MUSCLES, Scan, Segmenter, read_labels, read_scan
from mastiseg.analyses.change.noise import NOISE_FILE, is_relative
from mastiseg.analyses.change.visit import Visit
from mastiseg.core.geometry import Grid, affine_from
from mastiseg.core.label_map import LabelMap
from mastiseg.core.resample import resample
from mastiseg.core.structures import KINDS
from mastiseg.io.write.to_nifti import write_scan
from mastiseg.training.simulate.cbct import simulate_cbct
from timing import table

HEADS = {"Tr": ("vh_male", "vh_female", "weasis_neck", "pcir_head", "vtk_head"), "Ts": ("cptac_01192",)}
PROTOCOLS = {"thin": (1.0, 1.0, 1.0), "thick": (1.2, 1.2, 3.0), "cbct": None}
REPEATS = 3
MIN_DIFFERENCES = 20


def rescan(scan: Scan, labels: LabelMap, protocol: str, seed: int) -> Scan:
    """The head in another pose, on another grid, with fresh noise."""
    if PROTOCOLS[protocol] is None:
        return simulate_cbct(scan, labels, seed=seed, field_mm=(200, 190)).scan
    rng, points_mm = np.random.default_rng(seed), labels.grid.to_patient(np.argwhere(labels.values)[::50])
    axes = Rotation.from_rotvec(rng.normal(0, 5, 3), degrees=True).as_matrix() * PROTOCOLS[protocol]
    grid = Grid.around(points_mm, affine_from(axes, rng.uniform(0, 3, 3))).widened((25, 50, 30))
    voxels = resample(scan.intensities(), scan.grid, grid, fill=-1000)
    return Scan((voxels + rng.normal(0, 15, grid.shape) * (voxels > -1000)).round().astype(np.int16), grid)


def differences(data: Path, work: Path, part: str) -> Iterator[tuple[tuple[str, str, str], float]]:
    """For every pair of scans of one head: whether they are alike, the kind of muscle, the measure, its difference."""
    segmenter = Segmenter()
    for number, name in enumerate(HEADS[part]):
        scans = []
        for seed, (protocol, repeat) in enumerate(product(PROTOCOLS, range(REPEATS)), 100 * number):
            if not (path := work / f"{name}_{protocol}_{repeat}.nii").exists():
                image, label = (data / f"heads/{kind}{part}/{name}.nii.gz" for kind in ("images", "labels"))
                write_scan(path, rescan(read_scan(image), read_labels(label), protocol, seed))
            result = segmenter.outline(read_scan(path).marked_conventional(protocol != "cbct"))
            scans.append((protocol, Visit(name, result).figures))
        for ((one, ours), (other, theirs)), muscle in product(combinations(scans, 2), MUSCLES):
            for measure, value in ours[muscle.name].items():
                if (again := theirs[muscle.name].get(measure)) is not None:
                    scale = 200 / (value + again) if is_relative(measure) else 1
                    yield ("alike" if one == other else "unlike", muscle.kind, measure), (again - value) * scale


def main(data: str, work: str = "output/noise", write: bool = False) -> None:
    found = defaultdict(list)
    for key, difference in differences(Path(data), Path(work), "Tr"):
        found[key].append(difference)
    limits = {
        key: float(f"{1.96 * np.sqrt(np.mean(np.square(each))):.2g}")
        for key, each in found.items()
        if len(each) >= MIN_DIFFERENCES
    }
    row = table("Alike / unlike", *KINDS)
    for measure in dict.fromkeys(key[2] for key in limits):
        row(
            measure,
            *(" / ".join(str(limits.get((tier, k, measure), "")) for tier in ("alike", "unlike")) for k in KINDS),
        )
    within = [abs(each) <= limits[key] for key, each in differences(Path(data), Path(work), "Ts") if key in limits]
    print(f"\nOn the test head, {100 * np.mean(within):.0f}% of {len(within)} differences are within their limit.")
    if write:
        nested = defaultdict(lambda: defaultdict(dict))
        for (tier, kind, measure), limit in sorted(limits.items()):
            nested[tier][kind][measure] = limit
        NOISE_FILE.write_text(json.dumps(nested, indent=2) + "\n")


if __name__ == "__main__":
    fire.Fire(main)

"""Small patients, and a quick stand-in for the network that gives each a mask of their own."""

from dataclasses import replace

import numpy as np

from helpers import array_of, rows_of, save_nifti
from mastiseg import Options, segment_all
from mastiseg.core.label_map import LabelMap

QUICK = Options(report=False)


class Clinic:
    """Patient ``k`` has ``k`` in a corner voxel, and a right masseter that lacks its first ``k`` voxels."""

    def __init__(self, result):
        box = np.s_[::2, ::2, ::2]
        self.scan, self.mask, self.result = result.scan.crop(box), result.mask[box].copy(), result
        self.settings, self.calls = {"stand-in": 1}, 0

    def voxels(self, patient):
        voxels = self.scan.voxels.copy()
        voxels[0, 0, 0] = -1000 - patient
        return voxels

    def save(self, path, patient):
        return save_nifti(path, self.voxels(patient), self.scan.grid.affine)

    def save_mask(self, path, mask):
        return save_nifti(path, mask, self.scan.grid.affine)

    def mask_of(self, patient):
        return trimmed(self.mask, 1, patient)

    def outline(self, scan):
        self.calls += 1
        mask = self.mask_of(-1000 - int(scan.voxels[0, 0, 0] * scan.slope + scan.intercept))
        return replace(self.result, scan=scan, labels=LabelMap(np.asfortranarray(mask), scan.grid))

    def segment(self, scans, output, options=QUICK):
        return {each.case: each.status for each in segment_all(scans, output, options=options, segmenter=self)}

    def patient_in(self, output, case):
        return int((self.mask == 1).sum() - (array_of(output / case / f"{case}_seg.nii.gz") == 1).sum())

    def lacking(self, output, value=1):
        """How many voxels each case's muscle lacks, by measurements.csv. A voxel is 0.008 ml."""
        rows = [row for row in rows_of(output / "measurements.csv") if row["muscle"] == _NAMES[value]]
        assert len({row["case"] for row in rows}) == len(rows)
        return {row["case"]: round((self.mask == value).sum() - float(row["volume_ml"]) / 0.008) for row in rows}


_NAMES = {1: "masseter_right", 2: "masseter_left"}


def trimmed(mask, value, voxels):
    mask = mask.copy()
    mask[tuple(np.argwhere(mask == value)[:voxels].T)] = 0
    return mask


def cases_in(output, table="cases.csv"):
    return {row["case"]: row for row in rows_of(output / table)}


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".mastiseg" not in path.parts)
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in files}

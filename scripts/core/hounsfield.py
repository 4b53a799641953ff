"""Whether a scan's intensities are those of conventional CT in true HU.

A header cannot prove it: the makers of CT scanners also sell C-arms, and their workstations write monoenergetic
series and projections that differ from a plain one in no tag.
"""

import numpy as np

from .geometry import bounding_box, grow
from .label_map import LabelMap
from .scan import Scan

POSSIBLE_MUSCLE_HU = (-100.0, 200.0)
USUAL_MUSCLE_HU = (10.0, 95.0)
AIR_HU = (-1045.0, -935.0)
DARKEST_FAT_HU = -135.0
MAX_SHADING_HU = 30.0

_SURROUNDINGS_MM = 15.0
_BIN_HU = 8
_MIN_SHARE = 0.001
_MIN_TURNS = 50
_MAX_TURN_RATIO = 20


def is_true_hu(scan: Scan, labels: LabelMap) -> bool:
    """The user's word stands unless a muscle contradicts it. A header's needs the whole image to bear it out."""
    if not scan.conventional_ct:
        return False
    medians = {
        muscle: np.median(scan.voxels[box][labels.part(muscle)[0]]) * scan.slope + scan.intercept
        for muscle, box in labels.boxes.items()
    }
    if not all(POSSIBLE_MUSCLE_HU[0] < median < POSSIBLE_MUSCLE_HU[1] for median in medians.values()):
        return False
    if scan.vouched_for or not medians:
        return True
    # Of each pair, the brighter one: disease darkens a muscle, and its density is then what is asked for.
    sound = [max(median, medians.get(muscle.twin, median)) for muscle, median in medians.items()]
    box = grow(bounding_box(labels.values), _SURROUNDINGS_MM / scan.grid.spacing_mm, scan.grid.shape)
    values = scan.crop(box).thinned(2).intensities()
    air, fat = _air_hu(values), _fat_hu(values)
    return bool(
        USUAL_MUSCLE_HU[0] < np.median(sound) < USUAL_MUSCLE_HU[1]
        and np.ptp(sound) < MAX_SHADING_HU
        and (air is None or AIR_HU[0] < air < AIR_HU[1])
        and (fat is None or fat > DARKEST_FAT_HU)
        and not _is_projection(scan, labels)
    )


def _air_hu(values: np.ndarray) -> float | None:
    """The most common level of air, if there is any to speak of."""
    counts, edges = np.histogram(values, np.arange(-1200, -600, _BIN_HU))
    return float(edges[counts.argmax()] + _BIN_HU / 2) if counts.max() > _MIN_SHARE * values.size else None


def _fat_hu(values: np.ndarray) -> float | None:
    """The lower quartile of the voxels that lie in fat, as do their six neighbours."""
    fat = (values > -300) & (values < -30)
    inner = values[np.logical_and.reduce([fat, *(np.roll(fat, step, axis) for axis in range(3) for step in (1, -1))])]
    return float(np.percentile(inner, 25)) if inner.size > _MIN_SHARE * values.size else None


def _is_projection(scan: Scan, labels: LabelMap) -> bool:
    """Noise gives as many peaks as pits along any axis. A sliding maximum flattens each peak, a minimum each pit."""
    muscle = max(labels.volumes_ml, key=labels.volumes_ml.__getitem__)
    for axis in range(3):
        voxels, inside = (
            np.moveaxis(each, axis, 0) for each in (scan.voxels[labels.boxes[muscle]], labels.part(muscle)[0])
        )
        before, here, after = voxels[:-2], voxels[1:-1], voxels[2:]
        turns = ((here > before) & (here > after), (here < before) & (here < after))
        fewer, more = sorted(np.count_nonzero(each & inside[1:-1]) for each in turns)
        if more > _MIN_TURNS and fewer < more / _MAX_TURN_RATIO:
            return True
    return False

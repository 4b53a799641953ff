import math

import numpy as np
import pytest
import torch
from monai import metrics
from scipy.ndimage import distance_transform_edt

from helpers import cli, rows_of, save_nifti
from mastiseg import read_labels
from mastiseg.analyses.evaluate.metrics import compare_masks
from mastiseg.core.geometry import Grid
from mastiseg.core.label_map import LabelMap


def slab(start, stop, value=1):
    values = np.zeros((12, 6, 6), np.uint8)
    values[start:stop, 1:5, 1:5] = value
    return values


def labelled(values, spacing=(2, 1, 1)):
    return LabelMap(values, Grid(values.shape, np.diag([*spacing, 1.0])))


def test_two_slabs_by_hand():
    [scores] = compare_masks(labelled(slab(2, 8)), labelled(slab(2, 6)))
    assert (scores.dice, scores.recall, scores.precision) == pytest.approx((0.8, 1, 2 / 3))
    assert (scores.hausdorff_mm, scores.revised_percent, scores.volume_error_percent) == (4, 50, 50)
    assert scores.average_hausdorff_mm == pytest.approx((2 + 4) / 6)
    background = 2 * 336 / (336 + 368)
    assert scores.background_dice == pytest.approx(background)
    assert scores.mean_dice_muscle_and_background == pytest.approx((0.8 + background) / 2)


def test_the_three_empty_cases():
    empty, full = labelled(slab(0, 0)), labelled(slab(2, 6))
    [missed], [extra] = compare_masks(empty, full), compare_masks(full, empty)
    assert (missed.status, missed.dice, missed.hd95_mm) == ("missed", 0, math.inf)
    assert (extra.status, extra.dice, extra.hd95_mm) == ("extra", 0, math.inf)
    assert compare_masks(empty, empty) == []


def test_a_cropped_reference_does_not_hide_errors():
    whole, box = labelled(slab(2, 6)), np.s_[2:6, 1:5, 1:5]
    [scores] = compare_masks(labelled(slab(2, 8)), LabelMap(whole.values[box], whole.grid.crop(box)))
    assert (scores.dice, scores.hausdorff_mm) == (0.8, 4)


def assert_like_monai(ours, theirs, spacing):
    scores = compare_masks(labelled(ours, spacing), labelled(theirs, spacing))
    for value in (1, 4, 7):
        found = scores[value - 1]
        a, b = (torch.from_numpy(each == value)[None, None] for each in (ours, theirs))
        common = {"include_background": True, "spacing": spacing}
        directed = [
            metrics.compute_hausdorff_distance(*p, percentile=95, directed=True, **common) for p in ((a, b), (b, a))
        ]
        means = [metrics.compute_average_surface_distance(*pair, **common) for pair in ((a, b), (b, a))]
        expected = {
            "dice": metrics.compute_dice(a, b),
            "hd95_mm": metrics.compute_hausdorff_distance(a, b, percentile=95, **common),
            "hausdorff_mm": metrics.compute_hausdorff_distance(a, b, **common),
            "hd95_mean_of_directions_mm": sum(directed) / 2,
            "average_surface_distance_mm": metrics.compute_average_surface_distance(a, b, symmetric=True, **common),
            "surface_distance_mean_of_directions_mm": sum(means) / 2,
            "surface_dice_1mm": metrics.compute_surface_dice(a, b, [1.0], **common),
            "average_hausdorff_mm": distance_transform_edt(theirs != value, spacing)[ours == value].mean(),
        }
        assert {name: getattr(found, name) for name in expected} == pytest.approx(
            {name: float(each) for name, each in expected.items()}, rel=1e-4
        )


def test_measures_match_monai_with_unequal_spacing(head, result):
    box = np.s_[15:-15, 50:170, 40:200:3]
    assert_like_monai(result.mask[box], head[1].values[box], (0.8, 1.1, 3.0))


def test_measures_match_monai_on_two_real_outlines(data):
    one, other = (read_labels(data / f"heads/{name}/cptac_01192.nii.gz") for name in ("labelsTs_second", "labelsTs"))
    box = tuple(slice(np.nonzero(one.values)[i].min() - 5, np.nonzero(one.values)[i].max() + 6) for i in range(3))
    assert_like_monai(one.values[box], other.values[box], tuple(one.grid.spacing_mm.tolist()))


def test_compare_pairs_by_name_and_counts_misses(tmp_path, capsys):
    affine = np.diag([2.0, 1, 1, 1])
    for name in ("a", "b", "c", "lonely"):
        save_nifti(tmp_path / f"true/{name}.nii.gz", slab(2, 6), affine)
    flipped = np.array([[-2.0, 0, 0, 22], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    save_nifti(tmp_path / "ours/a/a_seg.nii.gz", (slab(2, 8) + slab(9, 11, 5))[::-1], flipped)
    save_nifti(tmp_path / "ours/b/masseter_right.nii.gz", slab(2, 6), affine)
    save_nifti(tmp_path / "ours/c_pred.nii", slab(0, 0), affine)
    save_nifti(tmp_path / "ours/spare.nii", slab(2, 6), affine)
    assert cli("compare", tmp_path / "ours", tmp_path / "true", "--output", tmp_path / "out") == 0
    rows = [(row["case"], row["dice"], row["hd95_mm"]) for row in rows_of(tmp_path / "out/metrics.csv")]
    assert rows == [("a", "0.8", "4"), ("b", "1", "0"), ("c", "0", "inf")]
    summary = rows_of(tmp_path / "out/summary.csv")[-1]
    assert (summary["dice"], summary["misses"], summary["hd95_mm"]) == ("0.6", "1", "inf")
    assert "lonely has no prediction; spare has no reference" in capsys.readouterr().err

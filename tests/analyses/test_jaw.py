"""The mandible's movement, and what a change is put down to."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK
import trimesh

from helpers import LPS, motion, regrid
from mastiseg import MUSCLES, InputError
from mastiseg.analyses.change import comparison as comparison_module
from mastiseg.analyses.change.comparison import compare_scans
from mastiseg.analyses.change.differences import differences_of
from mastiseg.analyses.change.jaw import Pull
from mastiseg.analyses.change.noise import noise_of
from mastiseg.analyses.change.pair_files import write_pair_files
from mastiseg.analyses.change.visit import Visit
from mastiseg.analyses.registration.rigid import Fit
from mastiseg.core.geometry import transform

POSE = motion((12, -6, 9), (40, -25, 70))


def jaw_motion(result, degrees, forward_mm):
    """The mouth opened about the condyles and slid forward, as a matrix in patient space."""
    frame, points = result.landmarks.from_frame, result.landmarks.points_mm
    hinge = transform(np.linalg.inv(frame), (points["condyle_right"] + points["condyle_left"]) / 2)
    opened = motion((-degrees, 0, 0), np.add(hinge, [0, forward_mm, 0])) @ motion(shift=-hinge)
    return frame @ opened @ np.linalg.inv(frame)


@pytest.fixture(scope="module")
def opened(result):
    """The head in another pose, with all that lies under the zygomas moved as one piece."""
    scan, jaw = result.scan, jaw_motion(result, 8, 3)
    grid, head = scan.grid, result.to_head @ scan.grid.affine
    x, y, z = np.ogrid[tuple(map(slice, grid.shape))]
    low = head[2, 0] * x + head[2, 1] * y + head[2, 2] * z + head[2, 3] < -2
    voxels = np.where(low, regrid(scan.voxels, jaw @ grid.affine, grid.shape, grid.affine, fill=-1000), scan.voxels)
    later = replace(
        result,
        scan=replace(scan, voxels=voxels, grid=grid.moved(POSE)),
        labels=result.labels.moved(POSE),
        to_head=result.to_head @ np.linalg.inv(POSE @ motion((2, 1, -2), (2, -2, 1))),
        landmarks=None,
    )
    return compare_scans(result, later), jaw


def test_a_known_movement_of_the_jaw_is_recovered(result, opened):
    comparison, jaw = opened
    assert comparison.jaw.moved
    for found, name in zip(comparison.jaw.movements, ("gonion_right", "gonion_left", "menton"), strict=True):
        place = result.landmarks.points_mm[name]
        true = (transform(jaw, place) - place) @ result.landmarks.axes
        assert found.opening_deg == pytest.approx(8, abs=0.5)
        assert (found.shift_right_mm, found.shift_forward_mm, found.shift_up_mm) == pytest.approx(true, abs=0.5)


def test_the_transform_and_meshes_bring_the_later_scan_onto_the_earlier(tmp_path, result, opened):
    write_pair_files(opened[0], tmp_path, report=True)
    written = SimpleITK.ReadTransform(str(tmp_path / "registration.tfm"))
    for point in result.landmarks.points_mm.values():
        found = written.TransformPoint(transform(LPS, point).tolist())
        assert found == pytest.approx(transform(LPS @ POSE, point), abs=0.3)
    centre = transform(LPS @ result.affine, np.argwhere(result.mask == 1).mean(axis=0))
    for when in ("before", "after"):
        assert trimesh.load(tmp_path / f"meshes/masseter_right_{when}.stl").center_mass == pytest.approx(
            centre, abs=0.5
        )
    page = (tmp_path / "change.html").read_text()
    assert "8° more open" in page
    assert page.count("<img") == len(list(tmp_path.glob("*.svg"))) == 3


def test_a_small_overlap_needs_a_closer_fit(result, monkeypatch):
    monkeypatch.setattr(comparison_module, "fit_rigid", lambda *_: Fit(np.eye(4), 0.9, shared_ml=18))
    with pytest.raises(InputError, match=r"under 0\.93.*two people"):
        compare_scans(result, result)


@pytest.mark.parametrize(
    ("shift_mm", "volume_ml", "thickness_mm", "causes"),
    [
        (0.5, 20, 14.9, (None, None)),
        (0.5, 20, 12.5, (None, "muscle")),
        (9, 20, 12.5, (None, "jaw")),
        (9, 15, 12.5, ("muscle", "muscle or jaw")),
        (2.5, 20, 9, (None, "muscle or jaw")),
        (None, 20, 12.5, (None, "muscle or jaw")),
    ],
)
def test_what_a_change_is_put_down_to(shift_mm, volume_ml, thickness_mm, causes):
    pull = shift_mm and Pull(np.zeros(3), np.array([0, 0, -45.0]), motion(shift=(0, 0, -shift_mm)))
    before, after = {"volume_ml": 20, "thickness_mm": 15}, {"volume_ml": volume_ml, "thickness_mm": thickness_mm}
    found = differences_of(MUSCLES[0], before, after, pull, alike=True)
    assert tuple(each.explained_by for each in found.values()) == causes


@pytest.mark.parametrize("alike", [True, False])
def test_every_measure_has_its_noise(result, alike):
    visit = Visit("head", replace(result, scan=result.scan.marked_conventional(True)))
    for muscle in MUSCLES:
        figures = visit.figures[muscle.name] | {"my_level_area_mm2": 300.0}
        assert {"volume_ml", "coronal_angle_deg", "mean_density_hu"} <= figures.keys()
        assert [name for name, value in figures.items() if not noise_of(muscle.kind, name, value, alike=alike)] == []

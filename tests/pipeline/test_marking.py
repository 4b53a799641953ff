"""Finding the landmarks."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from mastiseg import InputError, read_scan
from mastiseg.core.landmarks import Landmarks
from mastiseg.io.read.landmark_files import read_landmarks
from mastiseg.networks.checkpoint import load_model, save_model
from mastiseg.networks.inference import RunnableModel
from mastiseg.networks.model import MuscleModel
from mastiseg.pipeline.step1_locate.crop import crop_to_jaws
from mastiseg.pipeline.step1_locate.marking import find_landmarks, given_landmarks
from mastiseg.training.simulate.copies import deformed_landmarks


def assert_close(found, points_mm, degrees=1.5):
    assert found.points_mm.keys() == points_mm.keys()
    assert np.mean([np.linalg.norm(found.points_mm[name] - point) for name, point in points_mm.items()]) < 2
    assert np.degrees(np.arccos(found.frankfort.normal @ Landmarks.of(points_mm).frankfort.normal)) < degrees


def test_the_landmarks_follow_a_deformed_head(result):
    assert_close(result.landmarks, deformed_landmarks(seed=1))


@pytest.mark.parametrize(
    ("scan", "landmarks", "degrees"),
    [
        ("heads/imagesTs/cptac_01192.nii.gz", "heads/landmarks/cptac_01192.json", 1.5),
        ("cbct/dental_surgery.nii.gz", "cbct/dental_surgery_landmarks.json", 2.5),
    ],
)
def test_a_real_ct_and_cbct(data, segmenter, scan, landmarks, degrees):
    assert_close(
        crop_to_jaws(read_scan(data / scan), segmenter.model).landmarks, read_landmarks(data / landmarks), degrees
    )


def test_nothing_is_placed_outside_a_round_field(segmenter, result):
    scan, points_mm = result.scan, deformed_landmarks(seed=1)
    top = int(scan.grid.to_index(points_mm["roof_right"])[2]) - 8
    middle = (points_mm["arch_right"] + points_mm["arch_left"]) / 2 + [0, 12, 0]
    x, y, _ = np.moveaxis(
        scan.grid.to_patient(np.moveaxis(np.indices((*scan.grid.shape[:2], 1)), 0, -1)) - middle, -1, 0
    )
    field = replace(scan, voxels=np.where(np.hypot(x, y) < 69, scan.voxels, -1000)).crop(np.s_[:, :, :top])
    found = find_landmarks(field, result.to_head, segmenter.model)
    assert not [name for name in found.points_mm if name.startswith(("porion", "roof"))]
    assert {"orbitale_left", "arch_right", "foramen_left", "gonion_right"} <= found.points_mm.keys()
    assert found.frankfort.estimated
    assert np.degrees(np.arccos(found.frankfort.normal @ result.landmarks.frankfort.normal)) < 4


def test_weights_without_a_landmarker_use_the_shipped_one(result, tmp_path):
    shipped = load_model()
    save_model(MuscleModel(replace(shipped.about, landmarker=None), dict(shipped.named_children())), tmp_path / "a.pt")
    assert b"landmarker" not in (tmp_path / "a.pt").read_bytes()
    found = find_landmarks(
        result.scan, result.to_head, RunnableModel(load_model(tmp_path / "a.pt"), torch.device("cpu"))
    )
    np.testing.assert_allclose(found.from_frame, result.landmarks.from_frame, atol=1e-3)


def test_given_landmarks_are_kept_unless_they_cannot_be_the_scans(result):
    points = result.landmarks.points_mm
    corrected = given_landmarks({**points, "arch_left": points["arch_left"] + 4}, result.scan, result.to_head)
    np.testing.assert_allclose(corrected.points_mm["arch_left"] - points["arch_left"], 4)
    assert not corrected.automatic
    swapped = {**points, "roof_left": points["roof_right"], "roof_right": points["roof_left"]}
    in_lps = {name: point * [-1, -1, 1] for name, point in points.items()}
    for wrong in (swapped, in_lps):
        with pytest.raises(InputError, match="mm from where the skull puts it"):
            given_landmarks(wrong, result.scan, result.to_head)
    with pytest.raises(InputError, match="its nasion lies outside the scan"):
        given_landmarks({**points, "nasion": points["nasion"] + 500}, result.scan, None)
